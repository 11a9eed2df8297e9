#include "runtime/family/probes.h"

#include "abi/patch_cursor.h"
#include "runtime/parallel/thread_pool.h"
#include "support/random.h"

// The number of points for each axis of the member. Each cell has at least one.
enum { POINTS_PER_AXIS = 128 };

// As in the patch solver's norms, since a field may be unbounded in smaller cells.
static constexpr double MIN_MEASURED_SIZE = 1e-3;

static bool is_measured(const PatchSolution *patches, const PatchCell *cell) {
    for (int axis = 0; axis < patches->axis_count; axis++)
        if (cell->high[axis] - cell->low[axis] >=
            MIN_MEASURED_SIZE * (patches->high[axis] - patches->low[axis]))
            return true;
    return patches->axis_count == 1;
}

Probes probes_create(Arena *arena, const ProblemInfo *info, const PatchSolution *patches) {
    size_t per_cell = 1 + POINTS_PER_AXIS * (size_t)patches->axis_count / patches->cell_count;
    size_t capacity = per_cell * patches->cell_count;
    Probes probes = {info, arena_alloc(arena, capacity, sizeof *probes.points),
                     ARENA_ARRAY(arena, double, capacity), 0};
    Random random = {1};
    for (size_t i = 0; i < capacity; i++) {
        const PatchCell *cell = &patches->cells[i / per_cell];
        double *point = probes.points[probes.count], volume = 1;
        for (int axis = 0; axis < patches->axis_count; axis++) {
            double width = cell->high[axis] - cell->low[axis];
            // Denser towards the sides, where the kinks of other members lie close by.
            double s = 2 * random_uniform(&random) - 1, offset = width / 2 * s * s * s;
            point[axis] = (s > 0 ? cell->low[axis] : cell->high[axis]) + offset;
            volume *= 3 * s * s * width / (patches->high[axis] - patches->low[axis]);
        }
        PatchSearch search = patch_search(patches, 0, 0, point);
        if (search.best == cell && search.best_distance <= 1e-10 && is_measured(patches, cell))
            probes.volumes[probes.count++] = volume;
    }
    return probes;
}

[[gnu::flatten]] VECTORISED void probes_add_values(const Probes *probes,
                                                   const PatchSolution *patches, double factor,
                                                   double *values) {
    PatchCursor cursor = {
        .solution = patches, .domain = &probes->info->domain, .fields = probes->info->fields};
    for (int i = 0; i < probes->count; i++) {
        patch_cursor_move(&cursor, probes->points[i]);
        for (int field = 0; field < patches->field_count; field++)
            *values++ += factor * patch_cursor_read(&cursor, field, (uint8_t[MAX_SOLUTION_AXES]){});
    }
}

FieldMoments probes_measure_field(const Probes *probes, const double *values, const double *support,
                                  int field) {
    double total = 0, mean = 0, variance = 0;
    for (int i = 0; i < probes->count; i++) {
        size_t index = (size_t)i * (size_t)probes->info->field_count + (size_t)field;
        if (isnan(support[index]))
            continue;
        total += probes->volumes[i]; // West's update
        double offset = values[index] - mean, fraction = probes->volumes[i] / total;
        mean += fraction * offset;
        variance += fraction * ((1 - fraction) * offset * offset - variance);
    }
    return (FieldMoments){mean, sqrt(variance)};
}
