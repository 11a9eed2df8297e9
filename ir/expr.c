// The constructors of every node but sums, products and powers.
#include "abi/special_functions.h"
#include "ir/graph.h"

#include <math.h>

#define FUNCTION_ROW(NAME, name, arity) {#name, arity},
static const struct {
    const char *name;
    int arity;
} functions[] = {EXPR_FUNCTIONS(FUNCTION_ROW)};

const char *function_name(Function function) {
    return functions[function].name;
}

Function function_find(const char *name) {
    int function = 0;
    while (function < FUNCTION_COUNT && strcmp(functions[function].name, name) != 0)
        function++;
    return (Function)function;
}

SpecialFunction *function_get_special(Function function) {
#define SPECIAL_FUNCTION_ROW(NAME, name) [FUNCTION_##NAME] = special_##name,
    static SpecialFunction *const specials[FUNCTION_COUNT] = {
        SPECIAL_FUNCTIONS(SPECIAL_FUNCTION_ROW)};
    return specials[function];
}

int function_arity(Function function) {
    return functions[function].arity;
}

static double get_sign(double a) {
    return (a > 0) - (a < 0);
}

double function_value(Function function, double a, double b) {
    static double (*const unary[FUNCTION_COUNT])(double) = {
        [FUNCTION_SIN] = sin,     [FUNCTION_COS] = cos,       [FUNCTION_TAN] = tan,
        [FUNCTION_ASIN] = asin,   [FUNCTION_ACOS] = acos,     [FUNCTION_ATAN] = atan,
        [FUNCTION_SINH] = sinh,   [FUNCTION_COSH] = cosh,     [FUNCTION_TANH] = tanh,
        [FUNCTION_EXP] = exp,     [FUNCTION_LOG] = log,       [FUNCTION_SQRT] = sqrt,
        [FUNCTION_ABS] = fabs,    [FUNCTION_SIGN] = get_sign, [FUNCTION_FLOOR] = floor,
        [FUNCTION_ERF] = erf,     [FUNCTION_ERFC] = erfc,     [FUNCTION_LOG10] = log10,
        [FUNCTION_ASINH] = asinh, [FUNCTION_ACOSH] = acosh,   [FUNCTION_ATANH] = atanh};
    static double (*const binary[FUNCTION_COUNT])(double, double) = {
        [FUNCTION_ATAN2] = atan2, [FUNCTION_MIN] = fmin, [FUNCTION_MAX] = fmax};
    if (unary[function])
        return unary[function](a);
    return (binary[function] ? binary[function] : function_get_special(function))(a, b);
}

double lookup_value(Op op, const NumberArray *array, double operand) {
    if (op == OP_ELEMENT)
        return operand >= 0 && operand < (double)array->count ? array->values[(size_t)operand]
                                                              : NAN;
    size_t low = 0, high = array->count - 1;
    while (low + 1 < high) {
        size_t middle = (low + high) / 2;
        if (array->values[middle] <= operand)
            low = middle;
        else
            high = middle;
    }
    return (double)low;
}

const Expr *expr_number(Graph *graph, double value) {
    // Canonicalises NaN, and -0 to 0.
    return graph_intern(graph, (Expr){.op = OP_NUMBER, .number = isnan(value) ? NAN : value + 0.0});
}

const Expr *expr_symbol(Graph *graph, SymbolKind kind, int index) {
    return graph_intern(graph, (Expr){.op = OP_SYMBOL, .symbol = kind, .index = index});
}

static bool are_numbers(const Expr *a, const Expr *b) {
    return a->op == OP_NUMBER && (!b || b->op == OP_NUMBER);
}

static const Expr *intern_over(Graph *graph, Expr node, const Expr *a, const Expr *b) {
    const Expr *operands[] = {a, b};
    node.operands = operands;
    node.count = b ? 2 : 1;
    return graph_intern(graph, node);
}

const Expr *expr_call(Graph *graph, Function function, const Expr *a, const Expr *b) {
    if (are_numbers(a, b))
        return expr_number(graph, function_value(function, a->number, b ? b->number : 0));
    if ((function == FUNCTION_MIN || function == FUNCTION_MAX) && a == b)
        return a;
    return intern_over(graph, (Expr){.op = OP_CALL, .function = function}, a, b);
}

static const Expr *make_logical(Graph *graph, Op op, const Expr *a, const Expr *b) {
    if (b->op == OP_NUMBER)
        return (b->number != 0) == (op == OP_AND) ? a : b;
    if (a->op == OP_NUMBER)
        return make_logical(graph, op, b, a);
    return a == b ? a : intern_over(graph, (Expr){.op = op}, a, b);
}

const Expr *expr_condition(Graph *graph, Op op, const Expr *a, const Expr *b) {
    if (op == OP_NOT && a->op == OP_NUMBER)
        return expr_number(graph, a->number == 0);
    if (op == OP_NOT)
        return a->op == OP_NOT ? a->operands[0] : intern_over(graph, (Expr){.op = op}, a, nullptr);
    if (op == OP_AND || op == OP_OR)
        return make_logical(graph, op, a, b);
    if (a->op == OP_NUMBER && b->op == OP_NUMBER)
        return expr_number(graph, op == OP_LESS ? a->number < b->number : a->number <= b->number);
    return intern_over(graph, (Expr){.op = op}, a, b);
}

const Expr *expr_if(Graph *graph, const Expr *condition, const Expr *then, const Expr *otherwise) {
    if (condition->op == OP_NUMBER)
        return condition->number != 0 ? then : otherwise;
    if (condition->op == OP_NOT)
        return expr_if(graph, condition->operands[0], otherwise, then);
    if (then->op == OP_IF && then->operands[0] == condition)
        then = then->operands[1];
    if (otherwise->op == OP_IF && otherwise->operands[0] == condition)
        otherwise = otherwise->operands[2];
    if (then == otherwise)
        return then;
    const Expr *operands[] = {condition, then, otherwise};
    return graph_intern(graph, (Expr){.op = OP_IF, .operands = operands, .count = 3});
}

const Expr *expr_switch_level(Graph *graph, const Expr *expr) {
    if (expr_is_call(expr, FUNCTION_ABS) || expr_is_call(expr, FUNCTION_SIGN))
        return expr->operands[0];
    bool compares = expr->op == OP_LESS || expr->op == OP_LESS_EQUAL ||
                    expr_is_call(expr, FUNCTION_MIN) || expr_is_call(expr, FUNCTION_MAX);
    return compares ? expr_subtract(graph, expr->operands[1], expr->operands[0]) : nullptr;
}

const Expr *expr_field_arguments(Graph *graph, const Expr *const *arguments, int count, int side) {
    return graph_intern(
        graph,
        (Expr){.op = OP_FIELD_ARGUMENTS, .index = side, .operands = arguments, .count = count});
}

const Expr *expr_field(Graph *graph, int field, Partial partial, const Expr *field_arguments) {
    return intern_over(graph, (Expr){.op = OP_FIELD, .index = field, .partial = partial},
                       field_arguments, nullptr);
}

const Expr *expr_reduce(Graph *graph, Reduction reduction, const Expr *operand, int first_dummy,
                        const Set *set) {
    if (expr_is(operand, 0) || (!set && !expr_has_symbol(operand, SYMBOL_DUMMY)))
        return operand;
    return intern_over(
        graph, (Expr){.op = OP_INTEGRAL, .reduction = reduction, .index = first_dummy, .set = set},
        operand, nullptr);
}

const Expr *expr_integral(Graph *graph, const Expr *integrand, int first_dummy, const Set *set) {
    return expr_reduce(graph, REDUCTION_INTEGRAL, integrand, first_dummy, set);
}

const Expr *expr_lookup(Graph *graph, Op op, const NumberArray *array, const Expr *operand) {
    if (operand->op == OP_NUMBER)
        return expr_number(graph, lookup_value(op, array, operand->number));
    return intern_over(graph, (Expr){.op = op, .array = array}, operand, nullptr);
}

static const Expr *rebuild(Graph *graph, const Expr *like, const Expr *const *operands) {
    switch (like->op) {
    case OP_NUMBER:
    case OP_SYMBOL:
        break;
    case OP_SUM:
        return expr_sum(graph, operands, like->count);
    case OP_PRODUCT:
        return expr_product(graph, operands, like->count);
    case OP_POWER:
        return expr_power(graph, operands[0], operands[1]);
    case OP_CALL:
        return expr_call(graph, like->function, operands[0],
                         like->count > 1 ? operands[1] : nullptr);
    case OP_NOT:
        return expr_condition(graph, OP_NOT, operands[0], nullptr);
    case OP_LESS:
    case OP_LESS_EQUAL:
    case OP_AND:
    case OP_OR:
        return expr_condition(graph, like->op, operands[0], operands[1]);
    case OP_IF:
        return expr_if(graph, operands[0], operands[1], operands[2]);
    case OP_FIELD_ARGUMENTS:
        return expr_field_arguments(graph, operands, like->count, like->index);
    case OP_FIELD:
        return expr_field(graph, like->index, like->partial, operands[0]);
    case OP_INTEGRAL:
        return expr_reduce(graph, like->reduction, operands[0], like->index, like->set);
    case OP_ELEMENT:
    case OP_INTERVAL:
        return expr_lookup(graph, like->op, like->array, operands[0]);
    }
    return like;
}

const Expr *expr_rebuild(Graph *graph, const Expr *like, const Expr *const *operands) {
    Span before = graph_adopt_span(graph, like);
    const Expr *result = rebuild(graph, like, operands);
    graph->span = before;
    return result;
}
