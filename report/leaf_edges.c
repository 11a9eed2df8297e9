#include "report/leaf_edges.h"

static constexpr double MIN_DRAWN_FRACTION = 1.0 / 200; // of the root's box

typedef struct {
    Arena *arena;
    const PatchSolution *patches;
    const PlotSlice *slice;
    double low[MAX_SOLUTION_AXES], high[MAX_SOLUTION_AXES]; // of the node that is being visited
    double *coordinates;
    size_t coordinate_count;
} EdgeCollector;

static void add_split(EdgeCollector *collector, const PatchNode *node) {
    const int axes[] = {collector->slice->across, collector->slice->up};
    for (int i = 0; i < 4; i++) {
        int axis = axes[i % 2];
        const double *corner = i < 2 ? collector->low : collector->high;
        ARENA_PUSH(collector->arena, double, collector->coordinates, collector->coordinate_count) =
            axis == node->axis ? node->position : corner[axis];
    }
}

static void collect_edges(EdgeCollector *collector, const PatchNode *node) {
    const PatchSolution *patches = collector->patches;
    const PlotSlice *slice = collector->slice;
    int axis = node->axis;
    if (axis < 0)
        return;
    if (axis != slice->across && axis != slice->up) {
        collect_edges(collector,
                      &patches->nodes[node->children[slice->at[axis] >= node->position]]);
        return;
    }
    if (collector->high[axis] - collector->low[axis] <
        MIN_DRAWN_FRACTION * (patches->high[axis] - patches->low[axis]))
        return;
    add_split(collector, node);
    for (int side = 0; side < 2; side++) {
        double *bound = side ? &collector->low[axis] : &collector->high[axis], outer = *bound;
        *bound = node->position;
        collect_edges(collector, &patches->nodes[node->children[side]]);
        *bound = outer;
    }
}

// The member that is nearest to a slice, or NULL if it is not drawn over the member's own axes.
static const PatchSolution *find_drawn_member(const PatchFamily *family, const PlotSlice *slice) {
    int axis_count = family->members->axis_count;
    if (family->sampled_axes[0] != axis_count || slice->across >= axis_count ||
        slice->up >= axis_count)
        return nullptr;
    return &family->members[family_find_nearest_member(family, slice->at + axis_count)];
}

void map_add_leaf_edges(Arena *arena, Map *map, const Solution *solution, const PlotSlice *slice) {
    const PatchSolution *patches =
        solution->family ? find_drawn_member(solution->family, slice) : solution->patches;
    if (slice->polar || !patches)
        return;
    EdgeCollector collector = {.arena = arena, .patches = patches, .slice = slice};
    memcpy(collector.low, patches->low, sizeof collector.low);
    memcpy(collector.high, patches->high, sizeof collector.high);
    collect_edges(&collector, patches->nodes);
    map->mesh_lines = collector.coordinates;
    map->mesh_line_count = collector.coordinate_count / 4;
}
