#include "geometry/sampler.h"
#include "ir/kernel/model_expr.h"
#include "ir/node_map.h"
#include "ir/pointwise/builder.h"

#include <math.h>
#include <string.h>

bool pointwise_refuse(PointwiseBuilder *builder, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    builder->lowering.refusal = arena_vformat(builder->arena, format, arguments);
    builder->lowering.span = span;
    va_end(arguments);
    return false;
}

const PointwiseKernel *pointwise_add_kernel(PointwiseBuilder *builder, ExprList outputs) {
    PointwiseKernel *kernel = ARENA_NEW(builder->arena, PointwiseKernel);
    kernel->output_count = outputs.count;
    ARENA_PUSH(builder->arena, PointwisePlan, builder->lowering.plans,
               builder->lowering.plan_count) = (PointwisePlan){kernel, outputs};
    return kernel;
}

static PatchGuard add_guard(PointwiseBuilder *builder, const Expr *condition) {
    if (!condition || expr_is(condition, 1))
        return NO_GUARD;
    for (int i = 0; i < builder->guards.count; i++)
        if (builder->guards.items[i] == condition)
            return i;
    ARENA_PUSH(builder->arena, const Expr *, builder->guards.items, builder->guards.count) =
        condition;
    return builder->guards.count - 1;
}

// A condition of the coordinates, false where `expr` is identically 0 because of an `if`.
static const Expr *find_support(Graph *graph, NodeMap *known, const Expr *expr) {
    if (!(expr->contains & CONTAINS_SWITCH))
        return expr_number(graph, !expr_is(expr, 0));
    const NodeEntry *entry = node_map_find(known, node_key(expr));
    if (entry)
        return entry->expr;
    const Expr *support = expr_number(graph, expr->op != OP_SUM);
    if (expr->op == OP_IF &&
        !(expr->operands[0]->contains & ~(CONTAINS_SWITCH | 1U << SYMBOL_COORDINATE)))
        support = expr_if(graph, expr->operands[0], find_support(graph, known, expr->operands[1]),
                          find_support(graph, known, expr->operands[2]));
    for (int i = 0; i < expr->count && (expr->op == OP_SUM || expr->op == OP_PRODUCT); i++)
        support = expr_condition(graph, expr->op == OP_SUM ? OP_OR : OP_AND, support,
                                 find_support(graph, known, expr->operands[i]));
    node_map_add(known, node_key(expr))->expr = support;
    return support;
}

ExprList pointwise_list_fields(Arena *arena, const Expr *const *roots, int root_count) {
    ExprList nodes = expr_nodes(arena, roots, root_count, false);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD)
            nodes.items[count++] = nodes.items[i];
    return (ExprList){nodes.items, count};
}

// Writes each bounded field as bounded_value() of an unbounded one with the same index.
static void map_bounds(const PointwiseBuilder *builder, LocalTerm *local) {
    Graph *graph = builder->graph;
    ExprList fields =
        pointwise_list_fields(builder->arena, local->residuals, local->component_count);
    const Expr **mapped = ARENA_ARRAY(builder->arena, const Expr *, fields.count);
    for (int i = 0; i < fields.count; i++) {
        const Expr *node = fields.items[i];
        const Expr *raw = expr_field(graph, node->index, (Partial){0}, node->operands[0]);
        const Field *field = &builder->problem->info.fields[node->index];
        mapped[i] = expr_partial(graph, model_apply_bounds(graph, raw, field->low, field->high),
                                 node->partial);
    }
    expr_replace(graph, local->residuals, local->component_count, fields.items, mapped,
                 fields.count);
}

static bool is_linear(const PointwiseBuilder *builder, const LocalTerm *local) {
    ExprList fields =
        pointwise_list_fields(builder->arena, local->residuals, local->component_count);
    for (int k = 0; k < local->component_count; k++) {
        if (local->residuals[k]->contains & CONTAINS_THRESHOLD)
            return false;
        for (int i = 0; i < fields.count; i++)
            if (expr_sensitivity(builder->graph, local->residuals[k], fields.items[i])->contains &
                CONTAINS_FIELD)
                return false;
    }
    return true;
}

// `residuals` read their channels as columns.
static void add_unknown_kernel(PointwiseBuilder *builder, const Expr *const *residuals,
                               PatchTerm *term) {
    Arena *arena = builder->arena;
    ExprList nodes = expr_nodes(arena, residuals, term->component_count, false), outputs = {};
    int *unknowns = nullptr;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op != OP_SYMBOL || node->symbol != SYMBOL_UNKNOWN)
            continue;
        ARENA_PUSH(arena, int, unknowns, term->unknown_count) = node->index;
        for (int k = 0; k < term->component_count; k++)
            ARENA_PUSH(arena, const Expr *, outputs.items, outputs.count) =
                expr_derivative(builder->graph, residuals[k], node);
    }
    term->unknowns = unknowns;
    term->unknown_kernel = unknowns ? pointwise_add_kernel(builder, outputs) : nullptr;
}

// `derivatives` are those of the entries.
static const int *find_mass_fields(Arena *arena, const PatchTerm *term,
                                   const Expr *const *derivatives) {
    int *fields = ARENA_ARRAY(arena, int, term->component_count);
    for (int k = 0; k < term->component_count; k++)
        fields[k] = NO_MASS_FIELD;
    for (int e = 0; e < term->entry_count; e++) {
        int *found = &fields[term->entries[e].component];
        int field = term->channels[term->entries[e].channel].field;
        if (expr_has_symbol(derivatives[e], SYMBOL_UNKNOWN))
            *found = *found == NO_MASS_FIELD || *found == field ? field : SEVERAL_MASS_FIELDS;
    }
    return fields;
}

PatchTerm pointwise_differentiate_term(PointwiseBuilder *builder, const LocalTerm *local) {
    Arena *arena = builder->arena;
    Graph *graph = builder->graph;
    ExprList fields = pointwise_list_fields(arena, local->residuals, local->component_count),
             outputs = {0};
    PatchChannel *channels = ARENA_ARRAY(arena, PatchChannel, fields.count);
    const Expr **columns = ARENA_ARRAY(arena, const Expr *, fields.count);
    for (int i = 0; i < fields.count; i++) {
        const Expr *node = fields.items[i];
        channels[i] = (PatchChannel){.field = node->index, .side = node->operands[0]->index > 0};
        for (int k = 0; k < node->partial.order; k++)
            channels[i].orders[node->partial.axes[k]]++;
        columns[i] = expr_symbol(graph, SYMBOL_COLUMN, i);
    }
    for (int k = 0; k < local->component_count; k++)
        ARENA_PUSH(arena, const Expr *, outputs.items, outputs.count) = local->residuals[k];
    expr_replace(graph, outputs.items, outputs.count, fields.items, columns, fields.count);
    PatchEntry *entries = nullptr;
    int entry_count = 0;
    NodeMap supports = {.arena = arena};
    for (int k = 0; k < local->component_count; k++)
        for (int i = 0; i < fields.count; i++) {
            const Expr *derivative = expr_derivative(graph, outputs.items[k], columns[i]);
            if (expr_is(derivative, 0))
                continue;
            ARENA_PUSH(arena, const Expr *, outputs.items, outputs.count) = derivative;
            ARENA_PUSH(arena, PatchEntry, entries, entry_count) =
                (PatchEntry){k, i, add_guard(builder, find_support(graph, &supports, derivative))};
        }
    PatchTerm term = {.source = local->source,
                      .kernel = pointwise_add_kernel(builder, outputs),
                      .component_count = local->component_count,
                      .channels = channels,
                      .channel_count = fields.count,
                      .entries = entries,
                      .entry_count = entry_count,
                      .guard = add_guard(builder, local->where)};
    add_unknown_kernel(builder, outputs.items, &term);
    if (builder->problem->info.eigenproblem.mode_count > 0 && outputs.items)
        term.mass_fields = find_mass_fields(arena, &term, outputs.items + term.component_count);
    return term;
}

static void add_term(PointwiseBuilder *builder, PatchTerm term) {
    term.index = builder->result->term_count;
    ARENA_PUSH(builder->arena, PatchTerm, builder->terms, builder->result->term_count) = term;
    builder->result->terms = builder->terms;
}

// Adds the term for each alternative of `set` that has separate points, and returns the union of
// the others, or NULL. Sets `is_unsupported` if one is neither points nor facets.
static const Set *add_point_terms(PointwiseBuilder *builder, PatchTerm term, const Set *set,
                                  bool *is_unsupported) {
    Arena *arena = builder->arena;
    if (set->kind == SET_OR) {
        Set both = {.kind = SET_OR,
                    .left = add_point_terms(builder, term, set->left, is_unsupported)};
        both.right = add_point_terms(builder, term, set->right, is_unsupported);
        if (both.left && both.right)
            return ARENA_COPY(arena, Set, &both, 1);
        return both.left ? both.left : both.right;
    }
    Domain *domain = ARENA_COPY(arena, Domain, builder->domain, 1); // that the tree divides
    domain->axis_count -= builder->ignored_axes != 0;
    if (domain->axis_count == 1 || !set->left)
        return set;
    const Sampler *sampler = sampler_create(arena, domain, set);
    if (!sampler || sampler_dimension(sampler) == domain->axis_count - 1)
        return set;
    *is_unsupported |= sampler_dimension(sampler) > 0;
    size_t count = sampler_point_count(sampler);
    double *points = ARENA_ARRAY(arena, double, count *(size_t)domain_point_width(domain));
    sampler_draw_points(sampler, SAMPLE_GRID, (Random){0}, count, points);
    term.kind = PATCH_TERM_POINTS;
    term.points = points;
    term.point_count = (int)count;
    add_term(builder, term);
    return nullptr;
}

static bool lower_term(PointwiseBuilder *builder, const LocalTerm *local) {
    const Problem *problem = builder->problem;
    const Term *source = &problem->info.terms[local->source];
    PatchTerm term = pointwise_differentiate_term(builder, local);
    bool is_unsupported = source->on_interface && local->set->kind != SET_DOMAIN;
    if (source->on_interface) {
        term.kind = PATCH_TERM_INTERFACE;
        while (problem->input_features[term.material] != problem->terms[local->source].level)
            term.material++;
    } else if (local->set->kind != SET_DOMAIN) {
        term.kind = PATCH_TERM_FACET;
        term.set = add_point_terms(builder, term, local->set, &is_unsupported);
    }
    if (term.kind != PATCH_TERM_FACET || term.set)
        add_term(builder, term);
    return !is_unsupported ||
           pointwise_refuse(builder, source->span, "term '%s' holds on an edge", source->label);
}

// A field of fewer coordinates is a field of all, whose derivatives along the others are 0.
static bool constrain_reduced_fields(PointwiseBuilder *builder) {
    const ProblemInfo *info = &builder->problem->info;
    LocalTerm local = {.source = -1};
    for (int field = 0; field < info->field_count; field++)
        for (int axis = 0; axis < builder->domain->axis_count; axis++) {
            if (info->fields[field].axes & axis_bit(axis))
                continue;
            if (builder->domain->shape)
                return pointwise_refuse(builder, (Span){0},
                                        "field %s has fewer coordinates than its shape",
                                        info->fields[field].name);
            ARENA_PUSH(builder->arena, const Expr *, local.residuals, local.component_count) =
                pointwise_get_field(builder, field, partial_along((Partial){0}, axis), 0);
        }
    if (local.component_count > 0)
        add_term(builder, pointwise_differentiate_term(builder, &local));
    return true;
}

// Sets the properties that follow from the terms' channels, and each field's highest order.
static void analyse_channels(PointwiseBuilder *builder, int *field_orders) {
    PatchProblem *result = builder->result;
    const ProblemInfo *info = result->info;
    AxisMask all_axes = first_axes(builder->domain->axis_count);
    for (int i = 0; i < result->term_count; i++) {
        const PatchTerm *term = &result->terms[i];
        bool is_interior = term->kind == PATCH_TERM_INTERIOR;
        bool is_initial = term->source >= 0 && info->terms[term->source].kind == TERM_IC;
        for (int k = 0; k < term->entry_count; k++) {
            const PatchChannel *channel = &term->channels[term->entries[k].channel];
            PatchField *field = &builder->fields[channel->field];
            int axis_count = 0;
            for (int axis = 0; axis < builder->domain->axis_count; axis++) {
                uint8_t order = channel->orders[axis];
                bool is_implied = !is_interior && !is_initial && order > field->min_orders[axis] &&
                                  builder->domain->axis_count > 1 &&
                                  (axis == domain_time_axis(builder->domain) ||
                                   info->fields[channel->field].axes != all_axes);
                field->min_orders[axis] = is_implied ? order : field->min_orders[axis];
                if ((is_interior || is_implied) && order > field_orders[channel->field])
                    field_orders[channel->field] = order;
                axis_count += order > 0;
            }
            field->has_free_constant &= axis_count > 0;
            result->has_mixed_derivatives |= is_interior && axis_count > 1;
        }
    }
}

static void add_continuity(PointwiseBuilder *builder, const int *field_orders) {
    Graph *graph = builder->graph;
    PatchProblem *result = builder->result;
    int field_count = result->info->field_count;
    for (int field = 0; field < field_count; field++)
        if (field_orders[field] > result->max_order)
            result->max_order = field_orders[field];
    LocalTerm local = {.source = -1, .component_count = field_count * result->max_order};
    local.residuals = ARENA_ARRAY(builder->arena, const Expr *, local.component_count);
    for (int field = 0; field < field_count; field++) {
        const Expr *jump =
            expr_subtract(graph, pointwise_get_field(builder, field, (Partial){0}, 1),
                          pointwise_get_field(builder, field, (Partial){0}, 0));
        for (int order = 0; order < result->max_order; order++) {
            local.residuals[field * result->max_order + order] = jump;
            const Expr *next = expr_number(graph, 0);
            for (int axis = 0;
                 axis < builder->domain->axis_count && order + 1 < field_orders[field]; axis++)
                next = expr_add(
                    graph, next,
                    expr_multiply(graph, expr_symbol(graph, SYMBOL_NORMAL, axis),
                                  expr_partial(graph, jump, partial_along((Partial){0}, axis))));
            jump = next;
        }
    }
    result->continuity = pointwise_differentiate_term(builder, &local);
    result->continuity.kind = PATCH_TERM_CONTINUITY;
}

static void add_region_kernel(PointwiseBuilder *builder) {
    PatchProblem *result = builder->result;
    ExprList outputs = builder->guards;
    result->guard_count = outputs.count;
    result->material_count = builder->problem->material_count;
    result->condition_count = builder->conditions.count;
    for (int i = 0; i < result->material_count + result->condition_count; i++)
        ARENA_PUSH(builder->arena, const Expr *, outputs.items, outputs.count) =
            i < result->material_count ? builder->problem->input_features[i]
                                       : builder->conditions.items[i - result->material_count];
    problem_fold_params(builder->problem, outputs.items, outputs.count);
    result->regions = pointwise_add_kernel(builder, outputs);
}

static bool lower_problem(PointwiseBuilder *builder, bool may_map_bounds) {
    const Problem *problem = builder->problem;
    const ProblemInfo *info = &problem->info;
    PatchProblem *result = builder->result;
    int max_axis_count = builder->is_weak ? MAX_SOLUTION_AXES : MAX_PATCH_AXES;
    if (builder->domain->axis_count > max_axis_count)
        return pointwise_refuse(builder, (Span){0}, "the problem has more than %d coordinates",
                                max_axis_count);
    if (!pointwise_localise_terms(builder))
        return false;
    const Evolution *evolution = &problem->evolution;
    if (evolution->axis >= 0 && info->eigenproblem.mode_count == 0 &&
        evolution->start == info->domain.axes[evolution->axis].low)
        result->march_axis = evolution->axis;
    for (int i = 0; i < builder->local_term_count && result->is_linear; i++)
        result->is_linear = is_linear(builder, &builder->local_terms[i]);
    for (int i = 0; i < info->field_count; i++) {
        builder->fields[i].has_free_constant = true;
        result->maps_bounds |= isfinite(info->fields[i].low) || isfinite(info->fields[i].high);
    }
    result->maps_bounds = result->maps_bounds && may_map_bounds && !result->is_linear &&
                          pointwise_has_interior_data(builder);
    if (builder->is_weak && !pointwise_add_weak_form(builder))
        return false;
    pointwise_add_guess(builder);
    for (int i = 0; i < builder->local_term_count; i++) {
        if (result->maps_bounds)
            map_bounds(builder, &builder->local_terms[i]);
        if (!lower_term(builder, &builder->local_terms[i]))
            return false;
    }
    if (!constrain_reduced_fields(builder) || !pointwise_find_regions(builder))
        return false;
    int *field_orders = ARENA_ARRAY(builder->arena, int, info->field_count);
    analyse_channels(builder, field_orders);
    if (!builder->is_weak)
        add_continuity(builder, field_orders);
    add_region_kernel(builder);
    return true;
}

static PatchLowering run_builder(Arena *arena, const Problem *problem, bool may_map_bounds,
                                 bool is_weak) {
    int time_axis = domain_time_axis(&problem->info.domain);
    PointwiseBuilder builder = {.arena = arena,
                                .problem = problem,
                                .is_weak = is_weak,
                                .ignored_axes = is_weak && time_axis >= 0 ? axis_bit(time_axis) : 0,
                                .domain = &problem->info.domain,
                                .graph = problem->graph,
                                .probe = probe_create(arena, problem),
                                .result = ARENA_NEW(arena, PatchProblem),
                                .fields =
                                    ARENA_ARRAY(arena, PatchField, problem->info.field_count)};
    *builder.result =
        (PatchProblem){.info = &problem->info,
                       .unknowns = ARENA_NEW(arena, KernelUnknowns),
                       .fields = builder.fields,
                       .max_order = 1,
                       .is_linear = true,
                       .is_underdetermined = problem->well_posedness.is_underdetermined,
                       .march_axis = -1};
    bool succeeded = lower_problem(&builder, may_map_bounds);
    if (graph_get_error(problem->graph))
        succeeded = pointwise_refuse(&builder, (Span){0}, "%s", graph_get_error(problem->graph));
    graph_clear_error(problem->graph);
    builder.lowering.problem = succeeded ? builder.result : nullptr;
    return builder.lowering;
}

PatchLowering pointwise_lower_problem(Arena *arena, const Problem *problem, bool may_map_bounds) {
    return run_builder(arena, problem, may_map_bounds, false);
}

PatchLowering pointwise_lower_weak_form(Arena *arena, const Problem *problem) {
    return run_builder(arena, problem, false, true);
}
