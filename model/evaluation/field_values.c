#include "model/evaluation/field_values.h"

#include "abi/family_cursor.h"
#include "geometry/csg/shape.h"
#include "ir/kernel/model_expr.h"
#include "ir/modes.h"
#include "ir/node_map.h"
#include "model/evaluation/cache.h"
#include "runtime/ansatz/evaluate.h"
#include "runtime/parallel/thread_pool.h"

static const Expr *apply_bounds(const Problem *problem, const Expr *node) {
    Graph *graph = problem->graph;
    const Expr *raw = problem_field(problem, node->index);
    const Expr *bounded = model_field(problem, node->index, raw);
    int scaling = scaling_of_field(&problem->info, node->index);
    const Expr *symbols[] = {expr_symbol(graph, SYMBOL_SCALING, 2 * scaling),
                             expr_symbol(graph, SYMBOL_SCALING, 2 * scaling + 1)};
    const Expr *identity[] = {expr_number(graph, 0), expr_number(graph, 1)};
    expr_replace(graph, &bounded, 1, symbols, identity, 2);
    return expr_substitute(graph, expr_partial(graph, bounded, node->partial), raw->operands[0],
                           node->operands[0]);
}

void fields_apply_bounds(const Problem *problem, const Solution *solution, ExprList roots) {
    if (!solution || !solution->patches || !solution->patches->maps_bounds)
        return;
    Arena arena = {0};
    NodeMap rewritten = {.arena = &arena};
    ExprList nodes = expr_nodes(&arena, roots.items, roots.count, true);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->contains & CONTAINS_FIELD) {
            const Expr **operands = ARENA_ARRAY(&arena, const Expr *, node->count);
            for (int k = 0; k < node->count; k++)
                operands[k] = node_map_add(&rewritten, node_key(node->operands[k]))->expr;
            node = expr_rebuild(problem->graph, node, operands);
        }
        if (nodes.items[i]->op == OP_FIELD && node->op == OP_FIELD)
            node = apply_bounds(problem, node);
        node_map_add(&rewritten, node_key(nodes.items[i]))->expr = node;
    }
    for (int i = 0; i < roots.count; i++)
        roots.items[i] = node_map_add(&rewritten, node_key(roots.items[i]))->expr;
    arena_free(&arena);
}

static void gather_arguments(const FieldGroup *group, const PointBlock *block, size_t index,
                             double *point) {
    for (int axis = 0; axis < group->axis_count; axis++)
        point[axis] = block_get_register(block, group->argument_registers[axis])[index];
}

static void count_orders(Partial partial, uint8_t orders[static MAX_SOLUTION_AXES]) {
    memset(orders, 0, MAX_SOLUTION_AXES);
    for (int i = 0; i < partial.order; i++)
        orders[partial.axes[i]]++;
}

[[gnu::flatten]] VECTORISED void fields_read_patches(const ProblemInfo *info,
                                                     const PatchSolution *patches,
                                                     const FieldGroup *group,
                                                     const PointBlock *block) {
    PatchCursor cursor = {.solution = patches, .domain = &info->domain, .fields = info->fields};
    int mode = field_get_mode(group->fields.items[0]); // the group has one node of arguments
    cursor.first_field = mode > 0 ? (mode - 1) * info->field_count : 0;
    uint8_t orders[MAX_SOLUTION_AXES];
    for (int k = 0; k < group->fields.count; k++) {
        count_orders(group->fields.items[k]->partial, orders);
        for (int axis = 0; axis < MAX_SOLUTION_AXES; axis++)
            if (orders[axis] > cursor.max_orders[axis])
                cursor.max_orders[axis] = orders[axis];
    }
    for (size_t i = 0; i < block->count; i++) {
        double point[MAX_SOLUTION_AXES] = {0};
        gather_arguments(group, block, i, point);
        patch_cursor_move(&cursor, point);
        for (int k = 0; k < group->fields.count; k++) {
            const Expr *node = group->fields.items[k];
            count_orders(node->partial, orders);
            double value = patch_cursor_read(&cursor, node->index, orders);
            if (node->partial.order == 0 && !patches->maps_bounds)
                value = field_clamp_value(&info->fields[node->index], value);
            block_get_register(block, group->field_registers[k])[i] = value;
        }
    }
}

[[gnu::flatten]] VECTORISED void fields_read_family(const ProblemInfo *info,
                                                    const PatchFamily *family,
                                                    const FieldGroup *group,
                                                    const PointBlock *block) {
    Arena arena = {};
    int count = group->fields.count;
    FamilyRead *reads = ARENA_ARRAY(&arena, FamilyRead, count);
    for (int k = 0; k < count; k++) {
        const Expr *node = group->fields.items[k];
        reads[k].field = node->index;
        for (int i = 0; i < node->partial.order; i++)
            family_read_differentiate(family, &reads[k], node->partial.axes[i]);
    }
    double *values = ARENA_ARRAY(&arena, double, count);
    FamilyCursor cursor;
    family_cursor_start(&cursor, family, &info->domain, info->fields);
    for (size_t i = 0; i < block->count; i++) {
        double point[MAX_FAMILY_AXES] = {};
        gather_arguments(group, block, i, point);
        family_cursor_read(&cursor, point, reads, count, values);
        for (int k = 0; k < count; k++) {
            const Expr *node = group->fields.items[k];
            bool is_clamped = node->partial.order == 0 && !family->members->maps_bounds;
            block_get_register(block, group->field_registers[k])[i] =
                is_clamped ? field_clamp_value(&info->fields[node->index], values[k]) : values[k];
        }
    }
    arena_free(&arena);
}

bool fields_read_networks(Model *model, const Solution *solution, const FieldGroup *group,
                          const PointBlock *block, Diagnostics *diagnostics) {
    const Problem *problem = model->problem;
    Arena arena = {0};
    size_t field_count = (size_t)group->fields.count;
    const Expr **nodes = ARENA_ARRAY(&arena, const Expr *, field_count);
    for (size_t k = 0; k < field_count; k++) {
        const Expr *node = group->fields.items[k];
        const Expr *own = problem_field(problem, node->index)->operands[0];
        nodes[k] = expr_field(problem->graph, node->index, node->partial,
                              expr_field_arguments(problem->graph, own->operands, own->count,
                                                   node->operands[0]->index));
    }
    size_t width = (size_t)domain_point_width(&problem->info.domain);
    double *points = ARENA_ARRAY(&arena, double, block->count *width);
    double *values = ARENA_ARRAY(&arena, double, block->count *field_count);
    for (size_t i = 0; i < block->count; i++)
        gather_arguments(group, block, i, points + i * width);
    bool succeeded = solution_evaluate(&problem->info, solution,
                                       cache_get_kernels(model, nodes, group->fields.count),
                                       model->threads, block->count, points, values, diagnostics);
    for (size_t k = 0; k < field_count; k++)
        for (size_t i = 0; i < block->count; i++)
            block_get_register(block, group->field_registers[k])[i] =
                region_contains(&problem->info.domain, problem->info.fields[nodes[k]->index].region,
                                points + i * width)
                    ? values[i * field_count + k]
                    : NAN;
    arena_free(&arena);
    return succeeded;
}
