// Pairs each field with an equation in divergence form, and finds its initial values.
#include "abi/weak_form.h"
#include "ir/analysis/switches.h"
#include "ir/pointwise/divergence_form.h"

#include <math.h>

typedef struct {
    const LocalTerm *term;
    int component;
    uint64_t diffusive_fields, read_fields; // bit masks; the second without derivatives in space
} Equation;

typedef struct {
    PointwiseBuilder *builder;
    WeakForm *form;
    WeakField *fields;
    int field_count;
    Equation equations[MAX_WEAK_FIELDS];
    int equation_count;
    int pairing[MAX_WEAK_FIELDS]; // the equation of each field, or -1
} WeakBuilder;

static const Term *get_source(const WeakBuilder *weak, const LocalTerm *local) {
    return &weak->builder->problem->info.terms[local->source];
}

static bool refuse_term(const WeakBuilder *weak, const LocalTerm *local, const char *reason) {
    const Term *term = get_source(weak, local);
    return pointwise_refuse(weak->builder, term->span, "term '%s' %s", term->label, reason);
}

static bool is_initial(const WeakBuilder *weak, const LocalTerm *local) {
    return weak->builder->result->march_axis >= 0 && !get_source(weak, local)->on_interface &&
           weak->builder->problem->evolution.at_start[local->source];
}

static Equation analyse_equation(const PointwiseBuilder *builder, const LocalTerm *local,
                                 int component) {
    Equation equation = {local, component, 0, 0};
    ExprList fields = pointwise_list_fields(builder->arena, &local->residuals[component], 1);
    int axis_counts[MAX_WEAK_FIELDS] = {0};
    for (int i = 0; i < fields.count; i++) {
        const Expr *field = fields.items[i];
        int order = field_get_space_order(builder, field);
        equation.read_fields |= (uint64_t)(order == 0) << field->index;
        if (order == 2 && field->partial.order == 2 &&
            field->partial.axes[0] == field->partial.axes[1] &&
            ++axis_counts[field->index] == builder->domain->space_count)
            equation.diffusive_fields |= (uint64_t)1 << field->index;
    }
    return equation;
}

static bool collect_equations(WeakBuilder *weak) {
    PointwiseBuilder *builder = weak->builder;
    for (int i = 0; i < builder->local_term_count; i++) {
        const LocalTerm *local = &builder->local_terms[i];
        if (local->set->kind != SET_DOMAIN || get_source(weak, local)->on_interface)
            continue;
        if (local->where)
            return refuse_term(weak, local, "holds only in a part of the domain");
        if (weak->equation_count + local->component_count > weak->field_count)
            return refuse_term(weak, local, "makes more equations than fields");
        for (int k = 0; k < local->component_count; k++)
            weak->equations[weak->equation_count++] = analyse_equation(builder, local, k);
    }
    return weak->equation_count == weak->field_count ||
           pointwise_refuse(builder, (Span){0}, "it has fewer equations than fields");
}

// One augmenting path of a bipartite matching, which tries free fields first.
static bool pair_equation(WeakBuilder *weak, int index, WeakFieldKind kind, uint64_t *visited) {
    const Equation *equation = &weak->equations[index];
    const uint64_t candidates[] = {equation->diffusive_fields, equation->read_fields, ~(uint64_t)0};
    for (int i = 0; i < 2 * weak->field_count; i++) {
        int field = i % weak->field_count, other = weak->pairing[field];
        if (!((candidates[kind] & ~*visited) >> field & 1U) ||
            (other >= 0 && (i < weak->field_count || weak->fields[field].kind != kind)))
            continue;
        *visited |= (uint64_t)1 << field;
        if (other < 0 || pair_equation(weak, other, kind, visited)) {
            weak->pairing[field] = index;
            weak->fields[field].kind = kind;
            return true;
        }
    }
    return false;
}

static bool pair_equations(WeakBuilder *weak) {
    bool is_paired[MAX_WEAK_FIELDS] = {false}, has_diffusion = false;
    for (int field = 0; field < weak->field_count; field++)
        weak->pairing[field] = -1;
    for (WeakFieldKind kind = WEAK_FIELD_DIFFUSIVE; kind <= WEAK_FIELD_MULTIPLIER; kind++)
        for (int i = 0; i < weak->equation_count; i++) {
            is_paired[i] = is_paired[i] || pair_equation(weak, i, kind, &(uint64_t){0});
            has_diffusion |= is_paired[i] && kind == WEAK_FIELD_DIFFUSIVE;
        }
    return has_diffusion || refuse_term(weak, weak->equations[0].term,
                                        "has no second derivative along each axis of space");
}

static bool is_transported(const PointwiseBuilder *builder, const Expr *residual,
                           const DivergenceForm *form, int field) {
    Graph *graph = builder->graph;
    const Expr *value = pointwise_get_field(builder, field, (Partial){0}, 0);
    const Expr *divergence = expr_number(graph, 0), *zero = divergence;
    const Expr *gradient[MAX_PATCH_AXES], *zeros[] = {zero, zero, zero};
    int count = builder->domain->space_count;
    for (int axis = 0; axis < count; axis++) {
        Partial partial = partial_along((Partial){0}, axis);
        gradient[axis] = pointwise_get_field(builder, field, partial, 0);
        divergence = expr_add(graph, divergence, expr_partial(graph, form->flux[axis], partial));
    }
    for (int axis = 0; axis < count; axis++) {
        const Expr *velocity = expr_sensitivity(graph, form->flux[axis], value);
        expr_replace(graph, &velocity, 1, gradient, zeros, count);
        if (!expr_is(velocity, 0) || sum_depends_on(builder, residual, divergence, gradient[axis]))
            return true;
    }
    return false;
}

static bool add_volume_term(WeakBuilder *weak) {
    PointwiseBuilder *builder = weak->builder;
    uint64_t moved = 0;
    for (int field = 0; field < weak->field_count; field++)
        moved |= (uint64_t)(weak->fields[field].kind != WEAK_FIELD_DIFFUSIVE) << field;
    LocalTerm volume = {.source = -1};
    for (int field = 0; field < weak->field_count; field++) {
        const Equation *equation = &weak->equations[weak->pairing[field]];
        DivergenceForm form;
        if (!divergence_form_derive(builder, equation->term, equation->component, moved, &form))
            return refuse_term(weak, equation->term, "is not of second order in divergence form");
        for (int k = -1; k < builder->domain->space_count; k++) {
            if (k >= 0 && (moved >> field & 1U) && !expr_is(form.flux[k], 0))
                return refuse_term(weak, equation->term, "has a flux, but no diffusion");
            ARENA_PUSH(builder->arena, const Expr *, volume.residuals, volume.component_count) =
                k < 0 ? form.source : form.flux[k];
        }
        weak->form->has_advection |=
            is_transported(builder, equation->term->residuals[equation->component], &form, field);
    }
    weak->form->volume = pointwise_differentiate_term(builder, &volume);
    return true;
}

// Whether a jump or kink depends on both time and space.
static bool has_moving_edge(const PointwiseBuilder *builder, const Expr *const *roots,
                            int root_count) {
    ExprList nodes = expr_nodes(builder->arena, roots, root_count, false);
    for (int i = 0; i < nodes.count; i++)
        if (!(nodes.items[i]->contains & CONTAINS_FIELD) &&
            (expr_is_step(nodes.items[i]) || expr_switch_level(builder->graph, nodes.items[i])) &&
            (nodes.items[i]->axes & builder->ignored_axes) &&
            (nodes.items[i]->axes & ~builder->ignored_axes))
            return true;
    return false;
}

static bool has_time_slice(const Set *set, int axis) {
    return set->kind == SET_SLICE
               ? set->axis == axis
               : set->left && (has_time_slice(set->left, axis) || has_time_slice(set->right, axis));
}

// Finds each field's order in time, and whether a coefficient depends on time.
static bool analyse_term(WeakBuilder *weak, const LocalTerm *local) {
    PointwiseBuilder *builder = weak->builder;
    const Term *term = get_source(weak, local);
    if (has_time_slice(local->set, builder->domain->space_count) ||
        has_moving_edge(builder, &local->where, 1))
        return refuse_term(weak, local, "holds on a set that changes with time");
    weak->form->has_moving_edges |=
        has_moving_edge(builder, local->residuals, local->component_count);
    weak->form->has_constant_jacobian &=
        !local->where || !(local->where->axes & builder->ignored_axes);
    ExprList fields =
        pointwise_list_fields(builder->arena, local->residuals, local->component_count);
    const Expr **blanks = ARENA_ARRAY(builder->arena, const Expr *, fields.count);
    for (int i = 0; i < fields.count; i++)
        blanks[i] = expr_symbol(builder->graph, SYMBOL_COLUMN, i);
    const Expr **residuals =
        ARENA_COPY(builder->arena, const Expr *, local->residuals, local->component_count);
    expr_replace(builder->graph, residuals, local->component_count, fields.items, blanks,
                 fields.count);
    for (int i = 0; i < fields.count; i++) {
        const Expr *node = fields.items[i];
        WeakField *field = &weak->fields[node->index];
        int order = order_along(node->partial, builder->ignored_axes);
        int max_space_order =
            local->set->kind == SET_DOMAIN ? 2 : field->kind == WEAK_FIELD_DIFFUSIVE;
        if (order > MAX_TIME_ORDER || field_get_space_order(builder, node) > max_space_order)
            return refuse_term(weak, local, "has a derivative of too high an order");
        if (node->operands[0]->index != 0 && !term->on_interface)
            return refuse_term(weak, local, "reads both sides of an interface");
        field->time_order = order > field->time_order ? order : field->time_order;
        for (int k = 0; k < local->component_count; k++)
            weak->form->has_constant_jacobian &=
                !(expr_derivative(builder->graph, residuals[k], blanks[i])->axes &
                  builder->ignored_axes);
    }
    return true;
}

// For each initial value, the sums over its conditions of the value and of 1, where they apply.
typedef struct {
    const Expr *sums[MAX_TIME_ORDER * MAX_WEAK_FIELDS], *counts[MAX_TIME_ORDER * MAX_WEAK_FIELDS];
} InitialValues;

static bool add_initial_condition(WeakBuilder *weak, const LocalTerm *local, const Expr *residual,
                                  InitialValues *values) {
    PointwiseBuilder *builder = weak->builder;
    Graph *graph = builder->graph;
    const Expr *zero = expr_number(graph, 0), *one = expr_number(graph, 1);
    ExprList fields = pointwise_list_fields(builder->arena, &residual, 1);
    const Expr *node = fields.count == 1 ? fields.items[0] : nullptr;
    const Expr *slope = node ? expr_sensitivity(graph, residual, node) : nullptr;
    if (!node || local->set->kind != SET_SLICE || (slope->contains & CONTAINS_FIELD) ||
        field_get_space_order(builder, node) > 0 ||
        node->partial.order >= weak->fields[node->index].time_order)
        return refuse_term(weak, local, "is not an initial value that an equation needs");
    const Expr *value = expr_scale(
        graph, -1, expr_divide(graph, expr_substitute(graph, residual, node, zero), slope));
    int index = MAX_TIME_ORDER * node->index + node->partial.order;
    const Expr *where = local->where ? local->where : one;
    values->sums[index] = expr_add(graph, values->sums[index], expr_if(graph, where, value, zero));
    values->counts[index] =
        expr_add(graph, values->counts[index], expr_if(graph, where, one, zero));
    return true;
}

// A value is not finite where it has no condition, or several.
static bool add_initial_kernel(WeakBuilder *weak) {
    PointwiseBuilder *builder = weak->builder;
    Graph *graph = builder->graph;
    const Expr *zero = expr_number(graph, 0);
    InitialValues values;
    for (size_t i = 0; i < COUNT_OF(values.sums); i++)
        values.sums[i] = values.counts[i] = zero;
    for (int i = 0; i < builder->local_term_count; i++) {
        const LocalTerm *local = &builder->local_terms[i];
        for (int k = 0; k < local->component_count && is_initial(weak, local); k++)
            if (!add_initial_condition(weak, local, local->residuals[k], &values))
                return false;
    }
    int count = MAX_TIME_ORDER * weak->field_count;
    ExprList outputs = {ARENA_COPY(builder->arena, const Expr *, values.sums, count), count};
    for (int i = 0; i < count; i++) {
        if (i % MAX_TIME_ORDER >= weak->fields[i / MAX_TIME_ORDER].time_order)
            continue;
        if (values.counts[i]->op == OP_NUMBER && !expr_is(values.counts[i], 1))
            return pointwise_refuse(builder, (Span){0},
                                    "field %s has too few or too many initial values",
                                    builder->problem->info.fields[i / MAX_TIME_ORDER].name);
        const Expr *is_single =
            expr_condition(graph, OP_LESS, values.counts[i], expr_number(graph, 2));
        outputs.items[i] =
            expr_divide(graph, values.sums[i], expr_if(graph, is_single, values.counts[i], zero));
    }
    weak->form->initial = pointwise_add_kernel(builder, outputs);
    return true;
}

static bool check_domain(PointwiseBuilder *builder) {
    const ProblemInfo *info = &builder->problem->info;
    const Domain *domain = builder->domain;
    int time_count = builder->result->march_axis >= 0;
    if (domain->space_count < 2 || domain->space_count > MAX_PATCH_AXES ||
        domain->axis_count != domain->space_count + time_count)
        return pointwise_refuse(
            builder, (Span){0},
            "it is neither a steady nor an initial value problem in two or three dimensions");
    if (info->field_count > MAX_WEAK_FIELDS)
        return pointwise_refuse(builder, (Span){0}, "it has more than %d fields", MAX_WEAK_FIELDS);
    if (info->unknown_count > 0 && info->eigenproblem.mode_count == 0)
        return pointwise_refuse(builder, (Span){0}, "it has the `unknown` %s",
                                info->unknowns[0].name);
    for (int i = 0; i < info->field_count; i++)
        if (info->fields[i].axes != first_axes(domain->axis_count) || info->fields[i].region)
            return pointwise_refuse(builder, (Span){0},
                                    "field %s is not a function on the whole domain",
                                    info->fields[i].name);
    return !builder->problem->well_posedness.is_underdetermined ||
           pointwise_refuse(builder, (Span){0}, "it has too few conditions");
}

bool pointwise_add_weak_form(PointwiseBuilder *builder) {
    if (!check_domain(builder))
        return false;
    int field_count = builder->problem->info.field_count;
    WeakBuilder weak = {.builder = builder,
                        .form = ARENA_NEW(builder->arena, WeakForm),
                        .fields = ARENA_ARRAY(builder->arena, WeakField, field_count),
                        .field_count = field_count};
    *weak.form =
        (WeakForm){.fields = weak.fields, .has_constant_jacobian = builder->result->is_linear};
    builder->result->weak_form = weak.form;
    if (!collect_equations(&weak) || !pair_equations(&weak))
        return false;
    for (int i = 0; i < builder->local_term_count; i++)
        if (!is_initial(&weak, &builder->local_terms[i]) &&
            !analyse_term(&weak, &builder->local_terms[i]))
            return false;
    return add_volume_term(&weak) && (builder->result->march_axis < 0 || add_initial_kernel(&weak));
}
