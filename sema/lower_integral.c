// Integrals, means and extrema.
#include "geometry/csg/shape.h"
#include "sema/lower.h"

#include <math.h>
#include <string.h>

static bool slices_only_space(const Domain *domain, const Set *set) {
    if (set->left)
        return slices_only_space(domain, set->left) && slices_only_space(domain, set->right);
    return set->kind != SET_SLICE || set->axis < domain->space_count;
}

// The part of space that a reduction covers.
typedef struct {
    const Node *operand;
    const Set *set;
    const Expr *inside;     // the condition of `in REGION`, or nullptr
    bool is_inside_implied; // by the shape of `set`
} ReductionRange;

static bool lower_region_range(const Call *call, const Node *node, ReductionRange *range) {
    Scope *scope = call->scope;
    const Shape *region = nullptr;
    range->inside = lower_region(call->context, node, &region);
    if (!range->inside)
        return false;
    const Shape *clipped = clip_region(scope, region);
    const char *error = clipped ? shape_validate(scope->arena, clipped) : nullptr;
    range->set = create_set(scope->arena, (Set){.kind = SET_DOMAIN, .shape = clipped});
    if (error)
        return scope_error(call->context, node->span, "within the domain, %s", error);
    return scope_count_steps(call->context, node->span, estimate_shape_cost(clipped));
}

static bool lower_reduction_range(const Call *call, ReductionRange *range) {
    Scope *scope = call->scope;
    const Node *node = call->nodes[0];
    if (scope->axes_known && scope_domain(scope)->space_count == 0)
        return scope_error(call->context, call->span,
                           "there is no space for `%s`; over time, write `integral(EXPR, t, a, b)`",
                           call->name);
    if (!require_space(call->context, call->span, call->name))
        return false;
    bool has_set = node->kind == NODE_ON || node->kind == NODE_AT;
    range->operand = has_set || node->kind == NODE_IN ? node->children[0] : node;
    if (node->kind == NODE_IN)
        return lower_region_range(call, node->children[1], range);
    range->set = has_set ? lower_set(call->context, node->children[1], node->kind == NODE_AT)
                         : create_set(scope->arena, (Set){.kind = SET_DOMAIN});
    if (!range->set || slices_only_space(scope_domain(scope), range->set))
        return range->set != nullptr;
    return scope_error(call->context, node->children[1]->span,
                       "the set of `%s` lies in space; for one time, write `%s(u(x, 0))`",
                       call->name, call->name);
}

static Tensor reduce_over_range(const Call *call, Reduction reduction, const ReductionRange *range,
                                Tensor operand) {
    Scope *scope = call->scope;
    if (tensor_failed(operand) || !forbid_delta(call->context, operand, call->span, "integrated") ||
        ((tensor_contains(operand) & READS_NORMAL) &&
         !require_normal(call->context, call->nodes[0]->span, range->set)))
        return NO_TENSOR;
    static const double identities[] = {
        [REDUCTION_INTEGRAL] = 0, [REDUCTION_MAXIMUM] = -INFINITY, [REDUCTION_MINIMUM] = INFINITY};
    const Expr **items = nullptr;
    operand = tensor_copy(scope, operand, &items);
    // Cubature cannot resolve a condition that changes along the edge of its own charts.
    bool is_implied = reduction == REDUCTION_INTEGRAL && range->is_inside_implied;
    for (int i = 0; range->inside && !is_implied && i < operand.count; i++)
        items[i] = expr_if(call->graph, range->inside, items[i],
                           expr_number(call->graph, identities[reduction]));

    const Domain *domain = scope_domain(scope);
    int space = domain->space_count, first = scope->dummy_count;
    scope->dummy_count += domain_point_width(domain);
    const Expr **from = allocate_items(scope, 2 * space), **to = allocate_items(scope, 2 * space);
    for (int axis = 0; axis < space; axis++) {
        from[axis] = expr_symbol(call->graph, SYMBOL_COORDINATE, axis);
        to[axis] = expr_symbol(call->graph, SYMBOL_DUMMY, first + axis);
        from[space + axis] = expr_symbol(call->graph, SYMBOL_NORMAL, axis);
        to[space + axis] =
            expr_symbol(call->graph, SYMBOL_DUMMY, first + domain->axis_count + axis);
    }
    operand = substitute(call->context, call->span, operand, from, to, 2 * space);
    for (int i = 0; i < operand.count; i++)
        items[i] = expr_reduce(call->graph, reduction, operand.items[i], first, range->set);
    return tensor_failed(operand) ? NO_TENSOR : tensor_like(operand, items);
}

// A reduction covers only the part of its range where the operand's fields exist.
static bool restrict_range(const Call *call, Tensor operand, ReductionRange *range) {
    Scope *scope = call->scope;
    bool has_region = range->inside != nullptr;
    if (tensor_failed(operand) ||
        !restrict_to_fields(call->context, call->span, operand, &range->set, &range->inside))
        return false;
    if (range->set->kind != SET_DOMAIN)
        return true;
    range->is_inside_implied = !has_region || range->set->shape;
    const Shape *shape =
        intersect_field_regions(scope, operand, range->set->shape, &range->is_inside_implied);
    if (shape != range->set->shape && shape_validate(scope->arena, shape))
        return scope_error(call->context, call->span,
                           "the fields of this `%s` do not exist in its region", call->name);
    range->set = create_set(scope->arena, (Set){.kind = SET_DOMAIN, .shape = shape});
    return true;
}

static Tensor integrate_over_space(const Call *call, ReductionRange *range) {
    if (!lower_reduction_range(call, range))
        return NO_TENSOR;
    Tensor operand = lower_value(call->context, range->operand);
    return restrict_range(call, operand, range)
               ? reduce_over_range(call, REDUCTION_INTEGRAL, range, operand)
               : NO_TENSOR;
}

Tensor call_mean(const Call *call) {
    ReductionRange range = {0};
    Tensor total = integrate_over_space(call, &range);
    if (tensor_failed(total))
        return NO_TENSOR;
    Tensor measure = reduce_over_range(call, REDUCTION_INTEGRAL, &range,
                                       tensor_scalar(call->scope, expr_number(call->graph, 1)));
    if (tensor_failed(measure))
        return NO_TENSOR;
    const Expr **items = allocate_items(call->scope, total.count);
    for (int i = 0; i < total.count; i++)
        items[i] = expr_divide(call->graph, total.items[i], measure.items[0]);
    return tensor_like(total, items);
}

Tensor call_extremum(const Call *call) {
    ReductionRange range = {0};
    if (!lower_reduction_range(call, &range))
        return NO_TENSOR;
    const Expr *operand =
        lower_real_scalar(call->context, range.operand,
                          arena_format(call->scope->arena, "the argument of `%s`", call->name));
    if (!restrict_range(call, tensor_scalar(call->scope, operand), &range))
        return NO_TENSOR;
    return reduce_over_range(
        call, strcmp(call->name, "maximum") == 0 ? REDUCTION_MAXIMUM : REDUCTION_MINIMUM, &range,
        tensor_scalar(call->scope, operand));
}

// The coordinate that an integral runs along, or else `dummy` under a new name. Returns nullptr on
// failure.
static const Expr *lower_integration_variable(const Call *call, const Expr *dummy, Local *local) {
    const Node *node = call->nodes[1];
    if (node->kind == NODE_NAME) {
        const Local *outer = scope_find_local(call->context, node->text);
        const Binding *binding = outer ? nullptr : scope_find(call->context, node->text);
        bool is_axis = outer
                           ? is_variable(outer->value) && outer->value.items[0]->axes
                           : binding && binding->kind == NAME_COORDINATE && call->scope->axes_known;
        if (!is_axis) {
            *local = (Local){node->text, tensor_scalar(call->scope, dummy), call->context->locals};
            return dummy;
        }
    }
    int axis = lower_axis(call->context, node);
    return axis < 0 ? nullptr : expr_symbol(call->graph, SYMBOL_COORDINATE, axis);
}

static Tensor integrate_over_interval(const Call *call) {
    Scope *scope = call->scope;
    const Expr *dummy = expr_symbol(call->graph, SYMBOL_DUMMY, scope->dummy_count++);
    Local local = {0};
    const Expr *variable = lower_integration_variable(call, dummy, &local);
    const Expr *low = lower_real_scalar(call->context, call->nodes[2], "a limit of an integral");
    const Expr *high = lower_real_scalar(call->context, call->nodes[3], "a limit of an integral");
    if (!variable || !low || !high)
        return NO_TENSOR;
    LoweringContext body = *call->context;
    if (local.name)
        body.locals = &local;
    scope->open_integrals++;
    Tensor integrand = lower_value(&body, call->nodes[0]);
    scope->open_integrals--;
    return tensor_failed(integrand) ||
                   !forbid_delta(call->context, integrand, call->span, "integrated")
               ? NO_TENSOR
               : lower_line_integral(call, integrand, variable, dummy, low, high);
}

Tensor call_integral(const Call *call) {
    if (call->count == 1)
        return integrate_over_space(call, &(ReductionRange){0});
    if (call->count == 4)
        return integrate_over_interval(call);
    scope_error(
        call->context, call->span,
        "an integral is `integral(EXPR)`, `integral(EXPR on SET)` or `integral(EXPR, s, a, b)`");
    return NO_TENSOR;
}
