// The built-in names, and those of them that are plain algebra.
#include "ir/passes/complex_split.h"
#include "sema/lower.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static Tensor report_argument_type(const Call *call, int index, const char *expected) {
    scope_error(call->context, call->nodes[index]->span, "`%s` needs %s, but this is %s",
                call->name, expected, tensor_describe(call->scope, call->arguments[index]));
    return NO_TENSOR;
}

static const Expr *get_scalar_argument(const Call *call, int index) {
    if (call->arguments[index].count == 1)
        return call->arguments[index].items[0];
    report_argument_type(call, index, "a number, such as `U[1]` or `norm(U)`");
    return nullptr;
}

static const Expr *get_function_argument(const Call *call, Function function, int index) {
    const Expr *value = get_scalar_argument(call, index);
    if (!value || !expr_is_complex(value) || complex_supports_function(function))
        return value;
    Tensor real =
        require_real(call->context, call->arguments[index], call->nodes[index]->span,
                     arena_format(call->scope->arena, "the argument of `%s`", call->name));
    return tensor_failed(real) ? nullptr : real.items[0];
}

// `min` and `max` take any number of arguments.
static Tensor call_function(const Call *call) {
    Function function = function_find(call->name);
    const Expr *value = get_function_argument(call, function, 0);
    if (value && call->count == 1)
        value = expr_call(call->graph, function, value, nullptr);
    for (int i = 1; i < call->count && value; i++) {
        const Expr *next = get_function_argument(call, function, i);
        value = next ? expr_call(call->graph, function, value, next) : nullptr;
    }
    // At once, since abs(z)^2 = z^2 holds only for a real z.
    if (value && function == FUNCTION_ABS && expr_is_complex(value))
        value = complex_split(call->graph, value).re;
    return tensor_scalar(call->scope, value);
}

static Tensor call_sech(const Call *call) {
    const Expr *value = get_scalar_argument(call, 0);
    if (!value)
        return NO_TENSOR;
    return tensor_scalar(call->scope,
                         expr_divide(call->graph, expr_number(call->graph, 1),
                                     expr_call(call->graph, FUNCTION_COSH, value, nullptr)));
}

static bool have_same_items(Tensor a, Tensor b) {
    bool same = a.count == b.count;
    for (int i = 0; same && i < a.count; i++)
        same = a.items[i] == b.items[i];
    return same;
}

// Textbooks write U . grad U for a derivative along U, but `dot` sums over the other index.
static bool check_advection(const Call *call) {
    Tensor along = call->arguments[0], matrix = call->arguments[1];
    if (along.rank != 1 || matrix.rank != 2 || along.count == 1)
        return true;
    for (int i = call->scope->gradient_count; i-- > 0; call->scope->steps++) {
        const GradientUse *use = &call->scope->gradients[i];
        if (use->gradient.items != matrix.items)
            continue;
        if (have_same_items(use->of, along))
            return scope_error(call->context, call->span,
                               "`dot(U, grad(U))` is not the derivative of U along itself: write "
                               "`advect(U, U)`, or the same as `dot(grad(U), U)`");
        if (!call->context->library)
            report_warning(call->scope->diagnostics, call->span,
                           "`dot(V, grad(U))` sums over the components of U; the derivative of U "
                           "along V is `advect(V, U)`");
        break;
    }
    return true;
}

static Tensor call_dot(const Call *call) {
    Tensor a = call->arguments[0], b = call->arguments[1];
    int inner = a.rank == 2 ? a.extents[1] : a.count;
    if (inner != (b.rank == 2 ? b.extents[0] : b.count)) {
        scope_error(call->context, call->span, "`dot` cannot join %s with %s%s",
                    tensor_describe(call->scope, a), tensor_describe(call->scope, b),
                    a.rank == 0 || b.rank == 0 ? ": a number scales with `*`" : "");
        return NO_TENSOR;
    }
    int rows = a.count / inner, columns = b.count / inner;
    if (!check_advection(call) || !require_components(call->context, call->span, rows, columns) ||
        !scope_count_steps(call->context, call->span, (size_t)a.count * (size_t)columns))
        return NO_TENSOR;
    const Expr **items = allocate_items(call->scope, rows * columns);
    const Expr **terms = allocate_items(call->scope, inner);
    for (int i = 0; i < rows * columns; i++) {
        for (int k = 0; k < inner; k++)
            terms[k] = expr_multiply(call->graph, a.items[i / columns * inner + k],
                                     b.items[k * columns + i % columns]);
        items[i] = expr_sum(call->graph, terms, inner);
    }
    if (a.rank == 2 && b.rank == 2)
        return tensor_matrix(items, rows, columns);
    return a.rank == 2 || b.rank == 2 ? tensor_vector(items, rows * columns)
                                      : tensor_scalar(call->scope, items[0]);
}

static Tensor call_norm(const Call *call) {
    Tensor value = tensor_split_complex(call->scope, call->arguments[0]);
    if (value.count == 1)
        return tensor_scalar(call->scope,
                             expr_call(call->graph, FUNCTION_ABS, value.items[0], nullptr));
    const Expr **squares = allocate_items(call->scope, value.count);
    for (int i = 0; i < value.count; i++)
        squares[i] = expr_power(call->graph, value.items[i], expr_number(call->graph, 2));
    const Expr *total = expr_sum(call->graph, squares, value.count);
    return tensor_scalar(call->scope, expr_call(call->graph, FUNCTION_SQRT, total, nullptr));
}

static Tensor call_transpose(const Call *call) {
    Tensor matrix = call->arguments[0];
    if (matrix.count == 1)
        return matrix;
    if (matrix.rank != 2)
        return report_argument_type(call, 0, "a matrix");
    int rows = matrix.extents[0], columns = matrix.extents[1];
    const Expr **items = allocate_items(call->scope, matrix.count);
    for (int i = 0; i < matrix.count; i++)
        items[i] = matrix.items[i % rows * columns + i / rows];
    return tensor_matrix(items, columns, rows); // NOLINT(readability-suspicious-call-argument)
}

// The side of a square matrix, or 0 after reporting that it is none.
static int get_square_extent(const Call *call) {
    Tensor matrix = call->arguments[0];
    if (matrix.count == 1)
        return 1;
    if (matrix.rank == 2 && matrix.extents[0] == matrix.extents[1])
        return matrix.extents[0];
    report_argument_type(call, 0, "a square matrix");
    return 0;
}

static Tensor call_trace(const Call *call) {
    int side = get_square_extent(call);
    if (side == 0)
        return NO_TENSOR;
    const Expr **diagonal = allocate_items(call->scope, side);
    for (int i = 0; i < side; i++)
        diagonal[i] = call->arguments[0].items[i * side + i];
    return tensor_scalar(call->scope, expr_sum(call->graph, diagonal, side));
}

static Tensor call_sym(const Call *call) {
    if (get_square_extent(call) == 0)
        return NO_TENSOR;
    Tensor matrix = call->arguments[0], mirrored = call_transpose(call);
    const Expr **items = allocate_items(call->scope, matrix.count);
    for (int i = 0; i < matrix.count; i++)
        items[i] =
            expr_scale(call->graph, 0.5, expr_add(call->graph, matrix.items[i], mirrored.items[i]));
    return tensor_like(matrix, items);
}

// In a sum, a constant condition chooses its branch at once, so that `if(i < n, x[i + 1], 0)`
// works.
static const Expr *fold_constant_condition(const Call *call, const Expr *condition) {
    if (!call->context->in_sum || !expr_is_constant(condition))
        return condition;
    double value = 0;
    return evaluate_constants(call->context, tensor_scalar(call->scope, condition), call->span,
                              "the condition", CONSTANT_STRUCTURAL, &value)
               ? expr_number(call->graph, value)
               : nullptr;
}

static Tensor call_if(const Call *call) {
    const Expr *condition = lower_condition(call->context, call->nodes[0]);
    condition = condition ? fold_constant_condition(call, condition) : nullptr;
    if (condition && condition->op == OP_NUMBER && call->context->in_sum)
        return lower_value(call->context, call->nodes[condition->number != 0 ? 1 : 2]);
    Tensor then = lower_value(call->context, call->nodes[1]);
    Tensor otherwise = lower_value(call->context, call->nodes[2]);
    if (!condition || tensor_failed(then) || tensor_failed(otherwise))
        return NO_TENSOR;
    if (!tensor_match(call->scope, &then, &otherwise)) {
        scope_error(call->context, call->span, "one branch of this `if` is %s, and the other is %s",
                    tensor_describe(call->scope, then), tensor_describe(call->scope, otherwise));
        return NO_TENSOR;
    }
    const Expr **items = allocate_items(call->scope, then.count);
    for (int i = 0; i < then.count; i++)
        items[i] = expr_if(call->graph, condition, then.items[i], otherwise.items[i]);
    return tensor_like(then, items);
}

static Tensor call_sum(const Call *call) {
    const Node *range = call->nodes[0];
    int first = 0, last = 0;
    if (!lower_index_range(call->context, range, "a sum is written `sum(i in 1..10, EXPR)`", &first,
                           &last))
        return NO_TENSOR;
    if (last < first)
        return tensor_scalar(call->scope, expr_number(call->graph, 0));
    int count = last - first + 1;
    if (!scope_count_steps(call->context, range->span,
                           (size_t)count * sizeof(Tensor) / sizeof(Expr *)))
        return NO_TENSOR;
    Local index = {.name = range->text, .next = call->context->locals};
    LoweringContext body = *call->context;
    body.locals = &index;
    body.in_sum = true;
    Tensor *terms = ARENA_ARRAY(call->scope->arena, Tensor, count);
    for (int i = 0; i < count; i++) {
        index.value = tensor_scalar(call->scope, expr_number(call->graph, first + i));
        terms[i] = lower_value(&body, call->nodes[1]);
        if (tensor_failed(terms[i]))
            return NO_TENSOR;
    }
    return add_tensors(call->context, call->nodes[1], terms, count);
}

typedef struct {
    const char *name;
    Tensor (*lower)(const Call *call);
    int min_arguments, max_arguments; // arguments
    bool reads_nodes;
    const char *usage;
} Builtin;

static const Builtin builtins[] = {
    {"min", call_function, 2, INT_MAX, false, "min(a, b)"},
    {"max", call_function, 2, INT_MAX, false, "max(a, b)"},
    {"atan2", call_function, 2, 2, false, "atan2(y, x)"},
    {"sech", call_sech, 1, 1, false, "sech(x)"},
    {"besselj", call_with_order, 2, 2, false, "besselj(0, x)"},
    {"bessely", call_with_order, 2, 2, false, "bessely(0, x)"},
    {"besseli", call_with_order, 2, 2, false, "besseli(0, x)"},
    {"besselk", call_with_order, 2, 2, false, "besselk(0, x)"},
    {"hankel1", call_with_order, 2, 2, false, "hankel1(0, x)"},
    {"hankel2", call_with_order, 2, 2, false, "hankel2(0, x)"},
    {"polygamma", call_with_order, 2, 2, false, "polygamma(0, x)"},
    {"mod", call_mod, 2, 2, false, "mod(t, 24)"},
    {"delta", call_delta, 1, 1, false, "delta(x - a)"},
    {"dot", call_dot, 2, 2, false, "dot(a, b)"},
    {"norm", call_norm, 1, 1, false, "norm((a, b))"},
    {"transpose", call_transpose, 1, 1, false, "transpose(A)"},
    {"trace", call_trace, 1, 1, false, "trace(A)"},
    {"sym", call_sym, 1, 1, false, "sym(A)"},
    {"if", call_if, 3, 3, true, "if(COND, a, b)"},
    {"sum", call_sum, 2, 2, true, "sum(i in 1..10, EXPR)"},
    {"diff", call_diff, 2, INT_MAX, false, "diff(u, x)"},
    {"grad", call_grad, 1, 1, false, "grad(u)"},
    {"div", call_div, 1, 1, false, "div((u, v))"},
    {"curl", call_curl, 1, 1, false, "curl((u, v))"},
    {"laplace", call_laplace, 1, 1, false, "laplace(u)"},
    {"advect", call_advect, 2, 2, false, "advect(U, F)"},
    {"dn", call_dn, 1, 1, false, "dn(u)"},
    {"integral", call_integral, 1, 4, true, "integral(EXPR, s, a, b)"},
    {"mean", call_mean, 1, 1, true, "mean(EXPR)"},
    {"maximum", call_extremum, 1, 1, true, "maximum(EXPR)"},
    {"minimum", call_extremum, 1, 1, true, "minimum(EXPR)"},
    {"mode", call_mode, 2, 2, false, "mode(u, 2)"},
    {"re", call_complex_part, 1, 1, false, "re(z)"},
    {"im", call_complex_part, 1, 1, false, "im(z)"},
    {"conj", call_complex_part, 1, 1, false, "conj(z)"},
    {"arg", call_complex_part, 1, 1, false, "arg(z)"},
    {"interpolate", call_interpolate, 1, 3, false, "interpolate(obs.k)"},
};

static const char *const constants[] = {"pi", "e", "normal", "identity"};

// Its `lower` is nullptr if no built-in function has that name.
static Builtin find_builtin(const char *name) {
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (strcmp(builtins[i].name, name) == 0)
            return builtins[i];
    return (Builtin){
        name, function_find(name) < FUNCTION_COUNT ? call_function : nullptr, 1, 1, false, nullptr};
}

bool is_builtin(const char *name) {
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (strcmp(constants[i], name) == 0)
            return true;
    return find_builtin(name).lower || is_shape_name(name);
}

NameList list_builtin_names(Arena *arena) {
    NameList names = list_shape_names(arena);
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        ARENA_PUSH(arena, const char *, names.items, names.count) = constants[i];
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        ARENA_PUSH(arena, const char *, names.items, names.count) = builtins[i].name;
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (function_arity((Function)i) == 1)
            ARENA_PUSH(arena, const char *, names.items, names.count) = function_name((Function)i);
    return names;
}

static Tensor report_usage(const LoweringContext *context, Span span, const char *name,
                           const char *error) {
    Builtin builtin = find_builtin(name);
    if (is_shape_name(name))
        scope_error(context, span,
                    "`%s` makes a shape, which belongs after `shape NAME =`, in a "
                    "`domain` or in `inside( )`",
                    name);
    else if (!builtin.lower)
        scope_error(context, span, "`%s` takes no arguments; to multiply, write `*` before the `(`",
                    name);
    else
        scope_error(context, span, "`%s` %s: write it as in `%s%s`", name, error,
                    builtin.usage ? builtin.usage : name, builtin.usage ? "" : "(x)");
    return NO_TENSOR;
}

Tensor lower_builtin_value(const LoweringContext *context, const Node *name) {
    Scope *scope = context->scope;
    bool is_pi = strcmp(name->text, "pi") == 0, is_normal = strcmp(name->text, "normal") == 0;
    if (is_pi || strcmp(name->text, "e") == 0)
        return tensor_scalar(scope, expr_number(scope->graph, is_pi ? M_PI : M_E));
    if (!is_normal && strcmp(name->text, "identity") != 0)
        return report_usage(context, name->span, name->text, "is a function");
    if (!require_space(context, name->span, name->text))
        return NO_TENSOR;
    int side = scope_domain(scope)->space_count;
    if (is_normal)
        return tensor_vector(make_axis_symbols(scope, SYMBOL_NORMAL, side), side);
    const Expr **items = allocate_items(scope, side * side);
    for (int i = 0; i < side * side; i++)
        items[i] = expr_number(scope->graph, i % (side + 1) == 0);
    return tensor_matrix(items, side, side);
}

Tensor call_builtin(Call call) {
    Builtin builtin = find_builtin(call.name);
    if (!builtin.lower || call.count < builtin.min_arguments || call.count > builtin.max_arguments)
        return report_usage(call.context, call.span, call.name,
                            call.count < builtin.min_arguments ? "has too few arguments"
                                                               : "has too many arguments");
    if (!builtin.reads_nodes) {
        call.arguments = lower_arguments(&call);
        if (!call.arguments)
            return NO_TENSOR;
    }
    return builtin.lower(&call);
}
