#include "runtime/inverse/iterate.h"

#include "abi/patch_cursor.h"
#include "runtime/objective/region_probes.h"

#include <cblas.h>

enum { SAMPLE_COUNT = 256 };

// A solution with a larger estimate is no basis for a step.
static constexpr double MAX_USABLE_ERROR = 0.1;

// The relative change of the fields in a central difference of the observations.
static constexpr double DIFFERENCE_STEP = 1e-4;

// A field's size is at least this fraction of its mean.
static constexpr double MEAN_FLOOR = 1e-5;

static bool is_usable(const Iterate *iterate) {
    const PatchOutcome *best = &iterate->solver.best;
    return best->variations.count > 0 && best->error < MAX_USABLE_ERROR &&
           iterate->status != PATCHES_ABANDONED && iterate->status != PATCHES_NOT_UNIQUE &&
           iterate->status != PATCHES_INCONSISTENT &&
           !context_is_cancelled(iterate->solver.context);
}

Iterate iterate_create(PatchSolver solver, const Observations *observations, const double *values) {
    const SolveContext *context = solver.context;
    int count = context->info->unknown_count;
    cblas_dcopy(count, values, 1, solver.problem->unknowns->values, 1);
    Iterate iterate = {.solver = solver,
                       .flops = -thread_pool_get_flops(context->thread_pool),
                       .step_count = -(double)context->steps};
    iterate.status = solver_run(&iterate.solver);
    iterate.flops += thread_pool_get_flops(context->thread_pool);
    iterate.step_count += (double)context->steps;
    PatchOutcome *best = &iterate.solver.best;
    iterate.values = ARENA_COPY(&best->arena, double, values, count);
    if (!is_usable(&iterate))
        return iterate;
    double *residuals = ARENA_ARRAY(&best->arena, double, observations->row_count);
    observations->evaluate(observations,
                           &(Solution){.patches = best->solution, .unknowns = iterate.values},
                           residuals);
    if (isfinite(cblas_ddot((int)observations->row_count, residuals, 1, residuals, 1)))
        iterate.residuals = residuals;
    return iterate;
}

void iterate_free(Iterate *iterate) {
    arena_free(&iterate->solver.best.arena);
    *iterate = (Iterate){};
}

Solution iterate_extrapolate(Arena *arena, const Iterate *iterate, const double *step) {
    const PatchOutcome *best = &iterate->solver.best;
    int count = best->variations.count - 1;
    double *values = ARENA_COPY(arena, double, iterate->values, count);
    cblas_daxpy(count, 1, step, 1, values, 1);
    return (Solution){
        .patches = variations_add(arena, best->solution, best->variations.items + 1, step, count),
        .unknowns = values};
}

// Writes SAMPLE_COUNT values for each field, with `missing` where it does not exist.
static void sample_fields(const ProblemInfo *info, const PatchSolution *patches,
                          const double *points, double missing, double *values) {
    const uint8_t orders[MAX_SOLUTION_AXES] = {};
    PatchCursor cursor = {.solution = patches, .domain = &info->domain, .fields = info->fields};
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        patch_cursor_move(&cursor, points + i * domain_point_width(&info->domain));
        for (int field = 0; field < info->field_count; field++) {
            double value = patch_cursor_read(&cursor, field, orders);
            values[field * SAMPLE_COUNT + i] = isnan(value) ? missing : value;
        }
    }
}

// The size that the patch solver's estimate is relative to, or 0 for a field that is 0.
static double measure_field_size(const Field *field, bool maps_bounds, const double *values) {
    double mean = 0, square = 0;
    for (int i = 0, count = 0; i < SAMPLE_COUNT; i++) {
        double offset = isnan(values[i]) ? 0 : values[i] - mean;
        count += !isnan(values[i]);
        mean += count ? offset / count : 0;
        square += count ? offset * offset * (count - 1) / count : 0;
    }
    double size = fmax(sqrt(square / SAMPLE_COUNT), MEAN_FLOOR * fabs(mean));
    return maps_bounds && (isfinite(field->low) || isfinite(field->high)) ? fmin(size, 1) : size;
}

// A field that is 0 up to its error has no size of its own, so each is at least that which the
// unknowns could give it.
static void sample_sensitivities(LinearModel *model) {
    const Iterate *iterate = model->iterate;
    const ProblemInfo *info = iterate->solver.context->info;
    const PatchOutcome *best = &iterate->solver.best;
    Arena *arena = &model->arena;
    int length = model->field_count * SAMPLE_COUNT;
    double *points = ARENA_ARRAY(arena, double, SAMPLE_COUNT *domain_point_width(&info->domain));
    double *values = ARENA_ARRAY(arena, double, length);
    probes_draw(arena, info, &info->domain, SAMPLE_COUNT, points);
    sample_fields(info, best->solution, points, NAN, values);
    for (int j = 0; j < model->unknown_count; j++)
        sample_fields(info, best->variations.items[1 + j], points, 0,
                      model->field_samples + j * length);
    for (int field = 0; field < model->field_count; field++) {
        double size = measure_field_size(&info->fields[field], best->solution->maps_bounds,
                                         values + field * SAMPLE_COUNT);
        double *samples = model->field_samples + field * SAMPLE_COUNT;
        for (int j = 0; j < model->unknown_count; j++)
            size = fmax(size, MEAN_FLOOR * fabs(iterate->values[j]) *
                                  cblas_dnrm2(SAMPLE_COUNT, samples + j * length, 1));
        for (int j = 0; j < model->unknown_count; j++) {
            cblas_dscal(SAMPLE_COUNT, 1 / ((size > 0 ? size : 1) * sqrt(SAMPLE_COUNT)),
                        samples + j * length, 1);
            model->field_effects[j] =
                fmax(model->field_effects[j], cblas_dnrm2(SAMPLE_COUNT, samples + j * length, 1));
        }
    }
}

static double choose_difference_step(const LinearModel *model, int index) {
    const Unknown *unknown = &model->iterate->solver.context->info->unknowns[index];
    double value = fabs(model->iterate->values[index - unknown->degree]);
    double guess = fabs(unknown[-unknown->degree].guess), effect = model->field_effects[index];
    if (guess > 0)
        return DIFFERENCE_STEP * fmin(fmax(value, 0.01 * guess), 1 / effect);
    return DIFFERENCE_STEP * (effect > 0 ? 1 / effect : fmax(value, 1));
}

// Adds `factor` times the residuals after a step of one unknown.
static void add_shifted_residuals(const LinearModel *model, const Observations *observations,
                                  int index, double step, double factor) {
    const Iterate *iterate = model->iterate;
    const PatchOutcome *best = &iterate->solver.best;
    Arena scratch = {};
    double *values = ARENA_COPY(&scratch, double, iterate->values, model->unknown_count);
    double *residuals = ARENA_ARRAY(&scratch, double, observations->row_count);
    values[index] += step;
    Solution shifted = {.patches = variations_add(&scratch, best->solution,
                                                  best->variations.items + 1 + index, &step, 1),
                        .unknowns = values};
    observations->evaluate(observations, &shifted, residuals);
    double *column = model->jacobian + index * observations->row_count;
    for (size_t i = 0; i < observations->row_count; i++)
        column[i] += isfinite(residuals[i]) ? factor * (residuals[i] - iterate->residuals[i]) : 0;
    arena_free(&scratch);
}

LinearModel linear_model_create(const Iterate *iterate, const Observations *observations) {
    const ProblemInfo *info = iterate->solver.context->info;
    int count = info->unknown_count;
    LinearModel model = {
        .iterate = iterate, .unknown_count = count, .field_count = info->field_count};
    model.jacobian = ARENA_ARRAY(&model.arena, double, observations->row_count *count);
    model.field_samples =
        ARENA_ARRAY(&model.arena, double, count * info->field_count * SAMPLE_COUNT);
    model.field_effects = ARENA_ARRAY(&model.arena, double, count);
    sample_sensitivities(&model);
    for (int j = 0; j < count; j++) {
        double step = choose_difference_step(&model, j);
        add_shifted_residuals(&model, observations, j, step, 0.5 / step);
        add_shifted_residuals(&model, observations, j, -step, -0.5 / step);
    }
    return model;
}

double linear_model_measure_fields(const LinearModel *model, const double *steps, int count) {
    double largest = 0;
    for (int field = 0; field < model->field_count && model->unknown_count > 0; field++) {
        double norm = 0, change[SAMPLE_COUNT];
        for (int k = 0; k < count; k++) {
            cblas_dgemv(CblasColMajor, CblasNoTrans, SAMPLE_COUNT, model->unknown_count, 1,
                        model->field_samples + field * SAMPLE_COUNT,
                        model->field_count * SAMPLE_COUNT, steps + k, count, 0, change, 1);
            norm = hypot(norm, cblas_dnrm2(SAMPLE_COUNT, change, 1));
        }
        largest = fmax(largest, norm);
    }
    return largest;
}
