#include "ir/passes/interface_conditions.h"

static const Probe *get_probe(Interface interface) {
    return interface.surfaces->switches.probe;
}

static Graph *get_graph(Interface interface) {
    return get_probe(interface)->problem->graph;
}

// Whether the node is a field that is read on the interface, by a network that can kink there.
static bool can_kink(Interface interface, const Expr *node) {
    if (node->op != OP_FIELD)
        return false;
    const Expr *field_arguments = node->operands[0];
    AxisMask axes = interface.surface->level->axes;
    for (int axis = 0; axis < field_arguments->count; axis++)
        if ((axes & axis_bit(axis)) &&
            field_arguments->operands[axis] !=
                expr_symbol(get_graph(interface), SYMBOL_COORDINATE, axis))
            return false;
    return true;
}

static int get_normal_order(Interface interface, const Expr *field) {
    return order_along(field->partial, interface.surface->level->axes);
}

// The fields that can kink, and are differentiated at least `least` times across the interface.
static ExprList list_kinking_fields(Interface interface, const Expr *expr, int minimum) {
    ExprList nodes = expr_nodes(get_probe(interface)->arena, &expr, 1, false);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (can_kink(interface, nodes.items[i]) &&
            get_normal_order(interface, nodes.items[i]) >= minimum)
            nodes.items[count++] = nodes.items[i];
    return (ExprList){nodes.items, count};
}

static const Expr *make_one_sided_limit(Interface interface, const Expr *expr, int sign) {
    Graph *graph = get_graph(interface);
    // Both ends of a periodic axis lie on the positive side of its seam's level.
    int side = (interface.surface->seam >= 0 ? 1 : sign) * (interface.number + 1);
    ExprList fields = list_kinking_fields(interface, expr, 0);
    const Expr **sided = ARENA_ARRAY(get_probe(interface)->arena, const Expr *, fields.count);
    for (int i = 0; i < fields.count; i++) {
        const Expr *field = fields.items[i], *field_arguments = field->operands[0];
        sided[i] = expr_field(
            graph, field->index, field->partial,
            expr_field_arguments(graph, field_arguments->operands, field_arguments->count, side));
    }
    expr_replace(graph, &expr, 1, fields.items, sided, fields.count);
    return surface_limit(interface.surfaces, interface.surface, expr, sign);
}

static const Expr *make_jump(Interface interface, const Expr *expr) {
    const Expr *above = make_one_sided_limit(interface, expr, 1);
    return expr_subtract(get_graph(interface), above, make_one_sided_limit(interface, expr, -1));
}

static const Expr *differentiate_along(Graph *graph, const Expr *expr, int axis) {
    return expr_derivative(graph, expr, expr_symbol(graph, SYMBOL_COORDINATE, axis));
}

// The gradient of the expression times that of the level, in space.
static const Expr *differentiate_along_gradient(Interface interface, const Expr *expr) {
    Graph *graph = get_graph(interface);
    const Expr *level = interface.surface->level, *terms[MAX_AXES];
    int count = 0;
    for (int axis = 0; axis < get_probe(interface)->domain->space_count; axis++)
        if (level->axes & axis_bit(axis)) {
            const Expr *slope = differentiate_along(graph, level, axis);
            terms[count++] = expr_multiply(graph, slope, differentiate_along(graph, expr, axis));
        }
    return expr_sum(graph, terms, count);
}

static const Expr *divide_by_gradient_norm(Interface interface, const Expr *expr) {
    Graph *graph = get_graph(interface);
    const Expr *square = differentiate_along_gradient(interface, interface.surface->level);
    return expr_divide(graph, expr, expr_call(graph, FUNCTION_SQRT, square, nullptr));
}

static void add_condition(Interface interface, ExprList *conditions, const Expr *condition) {
    for (int i = 0; i < conditions->count; i++)
        if (conditions->items[i] == condition)
            return;
    ARENA_PUSH(get_probe(interface)->arena, const Expr *, conditions->items, conditions->count) =
        condition;
}

// An equation of order n in a field keeps its normal derivatives below n continuous. With a
// load on the interface, the highest of them is omitted.
static void add_smoothness(Interface interface, ExprList fields, int omitted_orders,
                           ExprList *conditions) {
    for (int i = 0; i < fields.count; i++) {
        const Expr *field = fields.items[i];
        const Expr *normal =
            expr_field(get_graph(interface), field->index, (Partial){0}, field->operands[0]);
        for (int order = 1; order < get_normal_order(interface, field) - omitted_orders; order++) {
            normal =
                divide_by_gradient_norm(interface, differentiate_along_gradient(interface, normal));
            add_condition(interface, conditions, make_jump(interface, normal));
        }
    }
}

// u_xy is the divergence of (0, u_x), which jumps where u kinks.
static FluxPart rewrite_as_flux(Interface interface, const Expr *rest, const Expr *field) {
    Graph *graph = get_graph(interface);
    const Expr *level = interface.surface->level;
    Partial lower = {0};
    int outer = -1;
    for (int i = 0; i < field->partial.order; i++) {
        int axis = field->partial.axes[i];
        if (outer < 0 && (level->axes & axis_bit(axis)))
            outer = axis;
        else
            lower = partial_along(lower, axis);
    }
    const Expr *flux = expr_field(graph, field->index, lower, field->operands[0]);
    return (FluxPart){expr_sensitivity(graph, rest, field),
                      expr_multiply(graph, flux, differentiate_along(graph, level, outer))};
}

static bool is_single_field(ExprList fields) {
    for (int i = 1; i < fields.count; i++)
        if (fields.items[i]->index != fields.items[0]->index)
            return false;
    return true;
}

// Without a field in any flux, the jumps are given loads, as from `delta`.
static bool has_only_loads(SplitEquation equation) {
    for (int i = 0; i < equation.flux_count; i++)
        if (equation.fluxes[i].normal_flux->contains & CONTAINS_FIELD)
            return false;
    return true;
}

// The factor of the first flux of fields, which scales the condition. That of a load may be 0.
static const Expr *get_flux_unit(Graph *graph, SplitEquation equation) {
    for (int i = 0; i < equation.flux_count; i++)
        if (equation.fluxes[i].normal_flux->contains & CONTAINS_FIELD)
            return equation.fluxes[i].factor;
    return expr_number(graph, 1);
}

static const char *add_balance(Interface interface, SplitEquation equation, ExprList second_orders,
                               ExprList *conditions) {
    Graph *graph = get_graph(interface);
    int count = equation.flux_count + second_orders.count;
    const Expr **terms = ARENA_ARRAY(get_probe(interface)->arena, const Expr *, count);
    const Expr *unit = get_flux_unit(graph, equation);
    bool has_slope = false;
    for (int i = 0; i < count; i++) {
        FluxPart part = i < equation.flux_count
                            ? equation.fluxes[i]
                            : rewrite_as_flux(interface, equation.rest,
                                              second_orders.items[i - equation.flux_count]);
        const Expr *factor = expr_divide(graph, part.factor, unit);
        if (i < equation.flux_count && list_kinking_fields(interface, part.normal_flux, 2).count)
            return "the flux contains a second derivative; give that derivative a field of its own";
        if (equation.flux_count &&
            surface_has_jump(interface.surfaces, interface.surface, factor, 1e-9))
            return "its coefficient jumps on the same surface; move that coefficient into the flux";
        has_slope |= list_kinking_fields(interface, part.normal_flux, 1).count > 0;
        factor = make_one_sided_limit(interface, factor, 1);
        terms[i] = expr_multiply(graph, factor, make_jump(interface, part.normal_flux));
    }
    if (!has_slope)
        return "the flux contains no derivative of a field across it, and fields are continuous";
    add_condition(interface, conditions,
                  divide_by_gradient_norm(interface, expr_sum(graph, terms, count)));
    return nullptr;
}

const char *interface_conditions(Interface interface, SplitEquation equation,
                                 ExprList *conditions) {
    ExprList second_orders = list_kinking_fields(interface, equation.rest, 2);
    bool higher = list_kinking_fields(interface, equation.rest, 3).count > 0;
    if (equation.flux_count == 0 && (higher || is_single_field(second_orders))) {
        add_smoothness(interface, second_orders, 0, conditions);
        return nullptr;
    }
    if (higher && !(has_only_loads(equation) && is_single_field(second_orders)))
        return "the equation is of more than second order; split it with a further field";
    add_smoothness(interface, second_orders, 1, conditions);
    return add_balance(interface, equation, second_orders, conditions);
}
