#include "tests/api/patch_models.h"

#include "abi/patch_evaluation.h"
#include "geometry/sampler.h"
#include "model/evaluation/evaluate.h"

typedef struct {
    PatchModelSpec spec;
    Model *model;
    Arena *arena;
    PatchSolution patches;
    PatchNode *nodes;
    PatchCut *cuts;
    PatchCell *cells;
    double *values;
} PatchBuilder;

static size_t add_values(PatchBuilder *builder, size_t count) {
    for (size_t i = 0; i < count; i++)
        ARENA_PUSH(builder->arena, double, builder->values, builder->patches.value_count) = 0;
    return builder->patches.value_count - count;
}

// The L2 projection, by Gauss's rule with degree + 1 nodes on each axis.
static void project(PatchBuilder *builder, const PatchCell *cell, const char *expression) {
    size_t order = (size_t)cell->degree + 1, size = patch_cell_size(&builder->patches, cell);
    size_t offset = add_values(builder, size);
    Quadrature rule = quadrature_create_on_interval(scratch_arena(), order);
    double basis[MAX_PATCH_DEGREE + 1][MAX_PATCH_DEGREE + 1];
    for (size_t i = 0; i < order; i++)
        legendre_tabulate(cell->degree, 0, 2 * rule.points[i] - 1, 1, basis[i]);
    Diagnostics diagnostics = {0};
    Tensor tensor;
    assert_true(model_compile_expression(builder->model, expression, &tensor, &diagnostics));
    for (size_t node = 0; node < size; node++) {
        double point[2 * MAX_PATCH_AXES] = {0}, value = 0;
        for (size_t axis = 0, rest = node; axis < (size_t)builder->patches.axis_count;
             axis++, rest /= order)
            point[axis] =
                cell->low[axis] + (cell->high[axis] - cell->low[axis]) * rule.points[rest % order];
        assert_true(
            model_evaluate(builder->model, tensor.items, 1, 1, point, &value, &diagnostics));
        for (size_t mode = 0; mode < size; mode++) {
            double term = value;
            for (size_t stride = 1; stride < size; stride *= order)
                term *= rule.weights[node / stride % order] *
                        basis[node / stride % order][mode / stride % order];
            builder->values[offset + mode] += term;
        }
    }
}

static void add_cell(PatchBuilder *builder, PatchCell cell, bool is_above_cut) {
    cell.offset = builder->patches.value_count;
    for (int field = 0; field < builder->patches.field_count; field++)
        project(builder, &cell,
                field == 0 && is_above_cut ? builder->spec.above_cut : builder->spec.fields[field]);
    ARENA_PUSH(builder->arena, PatchCell, builder->cells, builder->patches.cell_count) = cell;
}

static PatchNode add_leaf(PatchBuilder *builder, PatchCell cell) {
    const PatchModelSpec *spec = &builder->spec;
    bool is_cut = spec->above_cut && cell.low[0] < spec->cut && spec->cut < cell.high[0];
    PatchNode leaf = {.axis = -1,
                      .first_cut = (int)builder->patches.cut_count,
                      .cut_count = is_cut,
                      .first_cell = (int)builder->patches.cell_count,
                      .cell_count = 1 + is_cut};
    add_cell(builder, cell, spec->above_cut && cell.low[0] >= spec->cut);
    if (is_cut) {
        size_t offset = add_values(builder, (size_t)1 << builder->patches.axis_count);
        builder->values[offset] = 1 - 2 * (spec->cut - cell.low[0]) / (cell.high[0] - cell.low[0]);
        builder->values[offset + 1] = 1;
        ARENA_PUSH(builder->arena, PatchCut, builder->cuts, builder->patches.cut_count) =
            (PatchCut){.degree = 1, .offset = offset};
        cell.signs = 1;
        add_cell(builder, cell, true);
    }
    return leaf;
}

static int add_node(PatchBuilder *builder, PatchCell box, int depth) {
    int index = (int)builder->patches.node_count, axis = depth % builder->patches.axis_count;
    PatchNode node = {.axis = axis, .position = (box.low[axis] + box.high[axis]) / 2};
    ARENA_PUSH(builder->arena, PatchNode, builder->nodes, builder->patches.node_count) = node;
    if (depth == builder->spec.depth)
        node = add_leaf(builder, box);
    for (int side = 0; node.axis >= 0 && side < 2; side++) {
        PatchCell half = box;
        (side ? half.low : half.high)[axis] = node.position;
        node.children[side] = add_node(builder, half, depth + 1);
    }
    builder->nodes[index] = node;
    return index;
}

Model *make_patch_model(PatchModelSpec spec) {
    Model *model = compile_model(spec.problem);
    const ProblemInfo *info = &model->problem->info;
    Arena *arena = &model->run.arena;
    PatchBuilder builder = {.spec = spec,
                            .model = model,
                            .arena = arena,
                            .patches = {.axis_count = info->domain.axis_count,
                                        .field_count = info->field_count,
                                        .maps_bounds = spec.maps_bounds}};
    PatchCell box = {.degree = spec.degree};
    for (int axis = 0; axis < info->domain.axis_count; axis++) {
        builder.patches.low[axis] = box.low[axis] = info->domain.axes[axis].low;
        builder.patches.high[axis] = box.high[axis] = info->domain.axes[axis].high;
    }
    add_node(&builder, box, 0);
    PatchSolution *patches = ARENA_COPY(arena, PatchSolution, &builder.patches, 1);
    patches->nodes = builder.nodes;
    patches->cuts = builder.cuts;
    patches->cells = builder.cells;
    patches->values = builder.values;
    model->run.solution = ARENA_COPY(arena, Solution, &(Solution){.patches = patches}, 1);
    model->run.summary = (Summary){.status = SOLVE_CONVERGED,
                                   .stopped = "",
                                   .settings = "",
                                   .terms = ARENA_ARRAY(arena, TermState, info->term_count)};
    model->run.history = (History){.width = HISTORY_TERMS + 2 * info->term_count, .stride = 1};
    return model;
}
