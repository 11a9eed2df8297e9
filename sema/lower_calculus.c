// Derivatives and the operators of vector calculus.
#include "sema/lower.h"

#include <string.h>

const Expr **make_axis_symbols(Scope *scope, SymbolKind kind, int count) {
    const Expr **symbols = allocate_items(scope, count);
    for (int axis = 0; axis < count; axis++)
        symbols[axis] = expr_symbol(scope->graph, kind, axis);
    return symbols;
}

bool is_variable(Tensor tensor) {
    if (tensor.count != 1 || tensor.items[0]->op != OP_SYMBOL)
        return false;
    return tensor.items[0]->symbol == SYMBOL_COORDINATE || tensor.items[0]->symbol == SYMBOL_DUMMY;
}

bool require_space(const LoweringContext *context, Span span, const char *name) {
    if (!context->scope->axes_known)
        return scope_error(context, span, "`%s` cannot be part of a `param`, a bound or a shape",
                           name);
    if (scope_domain(context->scope)->space_count == 0)
        return scope_error(context, span, "`%s` needs space coordinates, and there is no `domain`",
                           name);
    return true;
}

bool require_order(const LoweringContext *context, Span span, int order) {
    return order <= MAX_DERIVATIVE_ORDER ||
           scope_error(context, span, "this derivative has order %d, above the limit of %d", order,
                       MAX_DERIVATIVE_ORDER);
}

// Columns and normals vary from point to point, though their symbols do not show it.
static bool require_smooth(const LoweringContext *context, Span span, Tensor tensor, int axis) {
    const Shape *shape = scope_domain(context->scope)->shape;
    uint32_t contains = tensor_contains(tensor);
    if (contains & READS_COLUMN)
        return scope_error(context, span,
                           "a table's column has no derivative; `interpolate(obs.k)` "
                           "makes a smooth function of it");
    if ((contains & READS_NORMAL) && shape && axis >= 0 && axis < shape->dimension)
        return scope_error(context, span,
                           "the normal of a shape cannot be differentiated along it; "
                           "take the derivative first, as in `dot(grad(u_x), normal)`");
    return true;
}

static Span get_derivative_span(const LoweringContext *context, Span span) {
    return context->library_call ? context->library_call->span : span;
}

Tensor differentiate(const LoweringContext *context, Span span, Tensor tensor,
                     const Expr *variable) {
    Scope *scope = context->scope;
    int axis = variable->symbol == SYMBOL_COORDINATE ? variable->index : -1;
    if (!require_smooth(context, span, tensor, axis))
        return NO_TENSOR;
    const Expr **items = allocate_items(scope, tensor.count);
    for (int i = 0; i < tensor.count; i++)
        items[i] = axis < 0 ? expr_derivative(scope->graph, tensor.items[i], variable)
                            : jumps_derivative(scope->jumps, tensor.items[i], axis,
                                               get_derivative_span(context, span));
    return scope_count_steps(context, span, 0) ? tensor_like(tensor, items) : NO_TENSOR;
}

Tensor call_diff(const Call *call) {
    Tensor value = call->arguments[0];
    int total = 0;
    for (int i = 1; i < call->count && !tensor_failed(value); i++) {
        Tensor variable = call->arguments[i];
        if (!is_variable(variable)) {
            scope_error(call->context, call->nodes[i]->span,
                        "`diff` needs a coordinate here, as in `diff(u, x)` or `diff(u, x, 2)`");
            return NO_TENSOR;
        }
        int order = 1;
        if (i + 1 < call->count && !is_variable(call->arguments[i + 1])) {
            i++;
            if (!evaluate_integer(call->context, call->arguments[i], call->nodes[i]->span,
                                  "the order of a derivative", &order))
                return NO_TENSOR;
        }
        if (order < 0) {
            scope_error(call->context, call->nodes[i]->span, "an order cannot be negative");
            return NO_TENSOR;
        }
        total += order;
        if (!require_order(call->context, call->span, total))
            return NO_TENSOR;
        while (order-- > 0 && !tensor_failed(value))
            value = differentiate(call->context, call->span, value, variable.items[0]);
    }
    return value;
}

// The number of space coordinates, or 0 after reporting that they are missing or polar.
static int require_cartesian_space(const Call *call) {
    if (!require_space(call->context, call->span, call->name))
        return 0;
    const Domain *domain = scope_domain(call->scope);
    if (!domain_polar_axes(domain))
        return domain->space_count;
    scope_error(call->context, call->span,
                "`%s` is Cartesian, and these coordinates are polar: `use polar` has the operators "
                "for them, such as `polar_laplace(u, r, theta)`",
                call->name);
    return 0;
}

// Row i holds the derivatives of item i along each space axis. Returns nullptr on failure.
static const Expr **make_jacobian_rows(const Call *call, Tensor value, int space) {
    if (!scope_count_steps(call->context, call->span, (size_t)value.count * (size_t)space))
        return nullptr;
    const Expr **rows = allocate_items(call->scope, value.count * space);
    for (int axis = 0; axis < space; axis++) {
        Tensor along = differentiate(call->context, call->span, value,
                                     expr_symbol(call->graph, SYMBOL_COORDINATE, axis));
        if (tensor_failed(along))
            return nullptr;
        for (int i = 0; i < value.count; i++)
            rows[i * space + axis] = along.items[i];
    }
    return rows;
}

static Tensor report_argument_shape(const Call *call, int which, const char *expected, int space) {
    scope_error(call->context, call->nodes[which]->span,
                "in %d dimension%s `%s` needs %s, but this is %s", space, space == 1 ? "" : "s",
                call->name, expected, tensor_describe(call->scope, call->arguments[which]));
    return NO_TENSOR;
}

Tensor call_grad(const Call *call) {
    Scope *scope = call->scope;
    Tensor value = call->arguments[0];
    int space = require_cartesian_space(call);
    if (space == 0 || !require_components(call->context, call->span, value.count, space))
        return NO_TENSOR;
    if (value.rank == 2)
        return report_argument_shape(call, 0, "a number or a vector", space);
    const Expr **rows = make_jacobian_rows(call, value, space);
    if (!rows || value.rank == 0)
        return rows ? tensor_vector(rows, space) : NO_TENSOR;
    Tensor gradient = tensor_matrix(rows, value.count, space);
    ARENA_PUSH(scope->arena, GradientUse, scope->gradients, scope->gradient_count) =
        (GradientUse){value, gradient};
    return gradient;
}

static const Expr **make_row_divergences(const Call *call, const Expr *const *rows, int count,
                                         int space) {
    const Expr **items = allocate_items(call->scope, count);
    for (int i = 0; i < count; i++)
        items[i] = jumps_divergence(call->scope->jumps, &rows[(ptrdiff_t)i * space], space,
                                    get_derivative_span(call->context, call->span));
    return items;
}

Tensor call_div(const Call *call) {
    Tensor flux = call->arguments[0];
    int space = require_cartesian_space(call);
    if (space == 0 || !require_smooth(call->context, call->span, flux, 0))
        return NO_TENSOR;
    if ((flux.rank == 2 ? flux.extents[1] : flux.count) != space)
        return report_argument_shape(call, 0, "a vector, or rows, with one component for each",
                                     space);
    const Expr **items = make_row_divergences(call, flux.items, flux.count / space, space);
    return flux.rank == 2 ? tensor_vector(items, flux.extents[0])
                          : tensor_scalar(call->scope, items[0]);
}

Tensor call_laplace(const Call *call) {
    Tensor value = call->arguments[0];
    int space = require_cartesian_space(call);
    const Expr **rows = space ? make_jacobian_rows(call, value, space) : nullptr;
    return rows ? tensor_like(value, make_row_divergences(call, rows, value.count, space))
                : NO_TENSOR;
}

// d(item)/d(along) - d(other)/d(across), taking only the derivatives that are needed.
static const Expr *make_curl_component(const Call *call, int first, int second) {
    const Expr *parts[2];
    for (int k = 0; k < 2; k++) {
        Tensor item = {.count = 1, .items = &call->arguments[0].items[k ? first : second]};
        item = differentiate(call->context, call->span, item,
                             expr_symbol(call->graph, SYMBOL_COORDINATE, k ? second : first));
        if (tensor_failed(item))
            return nullptr;
        parts[k] = item.items[0];
    }
    return expr_subtract(call->graph, parts[0], parts[1]);
}

Tensor call_curl(const Call *call) {
    Tensor value = call->arguments[0];
    int space = require_cartesian_space(call);
    if (space == 0)
        return NO_TENSOR;
    if (space != 2 && space != 3) {
        scope_error(call->context, call->span, "`curl` needs two or three space coordinates");
        return NO_TENSOR;
    }
    const Expr **items = allocate_items(call->scope, space);
    if (space == 2 && value.rank == 0) {
        const Expr **slopes = make_jacobian_rows(call, value, space);
        if (!slopes)
            return NO_TENSOR;
        items[0] = slopes[1];
        items[1] = expr_scale(call->graph, -1, slopes[0]);
        return tensor_vector(items, 2);
    }
    if (value.rank != 1 || value.count != space)
        return report_argument_shape(call, 0, "a vector with one component for each", space);
    if (space == 2)
        return tensor_scalar(call->scope, make_curl_component(call, 0, 1));
    for (int i = 0; i < 3; i++) {
        items[i] = make_curl_component(call, (i + 1) % 3, (i + 2) % 3);
        if (!items[i])
            return NO_TENSOR;
    }
    return tensor_vector(items, 3);
}

static Tensor make_directional_derivative(const Call *call, Tensor value,
                                          const Expr *const *direction, int space) {
    const Expr **rows = make_jacobian_rows(call, value, space);
    if (!rows)
        return NO_TENSOR;
    const Expr **items = allocate_items(call->scope, value.count);
    for (int i = 0; i < value.count; i++) {
        const Expr **row = &rows[(ptrdiff_t)i * space];
        for (int axis = 0; axis < space; axis++)
            row[axis] = expr_multiply(call->graph, direction[axis], row[axis]);
        items[i] = expr_sum(call->graph, row, space);
    }
    return tensor_like(value, items);
}

Tensor call_advect(const Call *call) {
    Tensor velocity = call->arguments[0];
    int space = require_cartesian_space(call);
    if (space == 0)
        return NO_TENSOR;
    if (velocity.rank == 2 || velocity.count != space)
        return report_argument_shape(call, 0, "first a velocity with one component for each",
                                     space);
    return make_directional_derivative(call, call->arguments[1], velocity.items, space);
}

// The normal is constant along its own direction, so it is frozen here, and dn(dn(u)) works.
Tensor call_dn(const Call *call) {
    if (!require_space(call->context, call->span, call->name))
        return NO_TENSOR;
    int space = scope_domain(call->scope)->space_count;
    const Expr **normal = make_axis_symbols(call->scope, SYMBOL_NORMAL, space);
    const Expr **held = make_axis_symbols(call->scope, SYMBOL_LOCAL, space);
    Tensor value = substitute(call->context, call->span, call->arguments[0], normal, held, space);
    value = tensor_failed(value) ? value : make_directional_derivative(call, value, normal, space);
    return tensor_failed(value) ? value
                                : substitute(call->context, call->span, value, held, normal, space);
}
