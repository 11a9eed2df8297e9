// `unknown k(s in [a, b]) = GUESS`: a Chebyshev series whose coefficients are unknowns.
#include "sema/lower.h"

#include <math.h>

enum { COEFFICIENT_COUNT = 24 };

// The value of `NAME(ARGUMENT) = VALUE` at one argument.
static bool evaluate_value_at(const LoweringContext *context, const Item *item, double position,
                              const char *what, double *value) {
    Scope *scope = context->scope;
    Local argument = {item->target->children[1]->text,
                      tensor_scalar(scope, expr_number(scope->graph, position)), context->locals};
    LoweringContext body = *context;
    body.locals = &argument;
    const Expr *expr = lower_real_scalar(&body, item->value, what);
    return expr && evaluate_constants(&body, tensor_scalar(scope, expr), item->value->span, what,
                                      CONSTANT_PLAIN, value);
}

// Interpolates the first guess, which may read the argument, at the Chebyshev points.
static bool expand_guess(const LoweringContext *context, const Item *item,
                         const UnknownFunction *function, double *coefficients) {
    double first = 0;
    for (int i = 0; i < COEFFICIENT_COUNT; i++) {
        double angle = M_PI * (i + 0.5) / COEFFICIENT_COUNT, value = 0;
        double position = function->low + (function->high - function->low) * (1 + cos(angle)) / 2;
        if (!evaluate_value_at(context, item, position, "an initial guess", &value))
            return false;
        // Without its first value, a constant has exactly one coefficient.
        first = i == 0 ? value : first;
        for (int j = 0; j < COEFFICIENT_COUNT; j++)
            coefficients[j] += (j ? 2 : 1) * (value - first) * cos(j * angle) / COEFFICIENT_COUNT;
    }
    coefficients[0] += first;
    return true;
}

bool define_unknown_function(const LoweringContext *context, Binding *binding) {
    Scope *scope = context->scope;
    Problem *problem = scope->problem;
    const Item *item = binding->item;
    UnknownFunction function = {.name = binding->name,
                                .argument = item->target->children[1]->text,
                                .first = problem->info.unknown_count};
    double guesses[COEFFICIENT_COUNT] = {};
    if (!lower_interval(context, item->argument_range, &function.low, &function.high) ||
        !expand_guess(context, item, &function, guesses))
        return false;
    if (function.first + COEFFICIENT_COUNT > MAX_FIELDS)
        return scope_overflow(
            context, binding->span, MAX_FIELDS,
            arena_format(scope->arena, "unknowns, of which a function has %d", COEFFICIENT_COUNT));
    for (int j = 0; j < COEFFICIENT_COUNT; j++)
        ARENA_PUSH(scope->arena, Unknown, scope->unknowns, problem->info.unknown_count) =
            (Unknown){arena_format(scope->arena, "%s[%d]", binding->name, j),
                      guesses[j],
                      -INFINITY,
                      INFINITY,
                      j,
                      COEFFICIENT_COUNT};
    binding->index = problem->unknown_function_count;
    UnknownFunction *functions = (UnknownFunction *)problem->unknown_functions;
    ARENA_PUSH(scope->arena, UnknownFunction, functions, problem->unknown_function_count) =
        function;
    problem->unknown_functions = functions;
    return true;
}

void lower_exact_function(const LoweringContext *context, const Item *item) {
    const Node *name = item->target->children[0];
    Binding *binding = scope_find(context, name->text);
    if (!binding || binding->kind != NAME_UNKNOWN || !binding->item->argument_range ||
        item->target->count != 2) {
        scope_error(context, item->target->span,
                    "`exact` takes an argument only for an unknown function, and then one; for a "
                    "field write `exact u = sin(x)`");
        return;
    }
    if (!resolve_binding(context, binding, name))
        return;
    UnknownFunction *function =
        (UnknownFunction *)&context->scope->problem->unknown_functions[binding->index];
    double *values = ARENA_ARRAY(context->scope->arena, double, BAND_POINT_COUNT);
    for (int i = 0; i < BAND_POINT_COUNT; i++)
        if (!evaluate_value_at(context, item,
                               function->low +
                                   (function->high - function->low) * i / (BAND_POINT_COUNT - 1),
                               "an exact function", &values[i]))
            return;
    function->exact = values;
}

// Outside [-1, 1] the series continues with its slope at the end, where T_j' = (+-1)^(j + 1) j^2.
static const Expr *build_series(Graph *graph, int first, const Expr *z) {
    const Expr *one = expr_number(graph, 1);
    const Expr *clamped = expr_call(graph, FUNCTION_MIN,
                                    expr_call(graph, FUNCTION_MAX, z, expr_number(graph, -1)), one);
    const Expr *excess = expr_subtract(graph, z, clamped);
    const Expr *excesses[] = {expr_multiply(graph, excess, clamped), excess}; // by the parity of j
    const Expr *terms[COEFFICIENT_COUNT], *current = one, *previous = clamped;
    for (int j = 0; j < COEFFICIENT_COUNT; j++) {
        terms[j] =
            expr_multiply(graph, expr_symbol(graph, SYMBOL_UNKNOWN, first + j),
                          expr_add(graph, current, expr_scale(graph, j * j, excesses[j % 2])));
        const Expr *next = expr_subtract(
            graph, expr_scale(graph, 2, expr_multiply(graph, clamped, current)), previous);
        previous = current;
        current = next;
    }
    return expr_sum(graph, terms, COEFFICIENT_COUNT);
}

Tensor call_unknown_function(const Call *call, Binding *binding, const Node *callee) {
    const char *what = "the argument of an unknown function";
    if (call->count != 1) {
        scope_error(call->context, call->span, "`%s` takes 1 argument, but has %d here", call->name,
                    call->count);
        return NO_TENSOR;
    }
    const Expr *argument = lower_real_scalar(call->context, call->nodes[0], what);
    if (!argument || !resolve_binding(call->context, binding, callee) ||
        !forbid_delta(call->context, tensor_scalar(call->scope, argument), call->span, what) ||
        !scope_count_steps(call->context, call->span, 8 * COEFFICIENT_COUNT))
        return NO_TENSOR;
    const UnknownFunction *function = &call->scope->problem->unknown_functions[binding->index];
    Graph *graph = call->graph;
    graph_set_span(graph, call->span);
    const Expr *offset =
        expr_subtract(graph, argument, expr_number(graph, (function->low + function->high) / 2));
    return tensor_scalar(
        call->scope, build_series(graph, function->first,
                                  expr_scale(graph, 2 / (function->high - function->low), offset)));
}
