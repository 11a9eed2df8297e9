// Sums, products and powers. A rewrite preserves the value wherever the original is defined; it may
// extend the domain of definition, as x/x does at 0.
#include "ir/graph.h"

#include <math.h>
#include <stdlib.h>

// Beyond it, the powers of a product's factors might overflow where that of the product does not.
enum { MAX_DISTRIBUTED_POWER = 4 };

// A term of a sum, as a number times other factors.
typedef struct {
    double coefficient;
    const Expr *const *factors;
    int count;
    const Expr *original; // the term as a node, or nullptr once the coefficient has changed
} Monomial;

typedef struct {
    const Expr *base, *exponent; // a nullptr exponent is 1
    const Expr *original;
} Factor;

static const Expr *join(Graph *graph, Op op, const Expr *const *operands, int count) {
    if (count == 1)
        return operands[0];
    return graph_intern(graph, (Expr){.op = op, .operands = operands, .count = count});
}

// `operands[0]` is reserved for the number, which is omitted if it is the identity element.
static const Expr *join_with_number(Graph *graph, Op op, double number, const Expr **operands,
                                    int count) {
    if (count > 1 && number == (op == OP_SUM ? 0 : 1))
        return join(graph, op, operands + 1, count - 1);
    operands[0] = expr_number(graph, number);
    return join(graph, op, operands, count);
}

static Monomial to_monomial(const Expr *const *term) {
    const Expr *expr = *term;
    if (expr->op == OP_NUMBER)
        return (Monomial){expr->number, term, 0, expr};
    if (expr->op != OP_PRODUCT)
        return (Monomial){1, term, 1, expr};
    if (expr->operands[0]->op != OP_NUMBER)
        return (Monomial){1, expr->operands, expr->count, expr};
    return (Monomial){expr->operands[0]->number, expr->operands + 1, expr->count - 1, expr};
}

static const Expr *make_monomial_node(Graph *graph, Monomial monomial) {
    if (monomial.original)
        return monomial.original;
    const Expr **operands = SCRATCH_ARRAY(const Expr *, monomial.count + 1);
    for (int i = 0; i < monomial.count; i++)
        operands[i + 1] = monomial.factors[i];
    const Expr *node =
        join_with_number(graph, OP_PRODUCT, monomial.coefficient, operands, monomial.count + 1);
    free((void *)operands);
    return node;
}

// The sum that the term is, or is the negative of; else nullptr.
static const Expr *get_nested_sum(Monomial monomial) {
    bool is_sum = monomial.count == 1 && monomial.factors[0]->op == OP_SUM;
    return is_sum && fabs(monomial.coefficient) == 1 ? monomial.factors[0] : nullptr;
}

static int compare_factor_lists(const Monomial *a, const Monomial *b) {
    for (int i = 1; i <= a->count && i <= b->count; i++) {
        int order = expr_compare(a->factors[a->count - i], b->factors[b->count - i]);
        if (order)
            return order;
    }
    return a->count - b->count;
}

static int compare_monomials(const void *left, const void *right) {
    const Monomial *a = left, *b = right;
    int order = compare_factor_lists(a, b);
    return order ? order : (a->coefficient > b->coefficient) - (a->coefficient < b->coefficient);
}

// Counts the terms with nested sums flattened, and writes them if `flat` is not nullptr.
static int flatten_terms(const Expr *const *terms, int count, Monomial *flat) {
    int total = 0;
    for (int i = 0; i < count && total <= MAX_GRAPH_NODES; i++) {
        Monomial term = to_monomial(&terms[i]);
        const Expr *sum = get_nested_sum(term);
        if (flat && !sum)
            flat[total] = term;
        for (int j = 0; flat && sum && j < sum->count; j++) {
            Monomial inner = to_monomial(&sum->operands[j]);
            inner.coefficient *= term.coefficient;
            inner.original = term.coefficient == 1 ? inner.original : nullptr;
            flat[total + j] = inner;
        }
        total += sum ? sum->count : 1;
    }
    return total;
}

static const Expr *report_too_many_operands(Graph *graph) {
    return graph_set_error(graph, "a sum or product exceeds the limit of 500,000 parts");
}

const Expr *expr_sum(Graph *graph, const Expr *const *terms, int count) {
    int flat_count = flatten_terms(terms, count, nullptr);
    if (flat_count > MAX_GRAPH_NODES || !graph_count_work(graph, 2 * flat_count))
        return report_too_many_operands(graph);
    Monomial *flat = SCRATCH_ARRAY(Monomial, flat_count);
    flatten_terms(terms, count, flat);
    qsort(flat, (size_t)flat_count, sizeof *flat, compare_monomials);

    const Expr **operands = SCRATCH_ARRAY(const Expr *, flat_count + 1);
    int retained = 0;
    bool needs_another_pass = false;
    for (int i = 0; i < flat_count;) {
        Monomial term = flat[i++];
        for (; i < flat_count && compare_factor_lists(&term, &flat[i]) == 0; i++) {
            term.coefficient += flat[i].coefficient;
            term.original = nullptr;
        }
        if (term.coefficient != 0)
            operands[retained++] = make_monomial_node(graph, term);
        needs_another_pass |= get_nested_sum(term) != nullptr;
    }
    const Expr *sum = nullptr;
    if (needs_another_pass)
        sum = expr_sum(graph, operands, retained);
    else
        sum = retained ? join(graph, OP_SUM, operands, retained) : expr_number(graph, 0);
    free((void *)operands);
    free(flat);
    return sum;
}

static int compare_factors(const void *left, const void *right) {
    const Factor *a = left, *b = right;
    return a->base != b->base ? expr_compare(a->base, b->base)
                              : expr_compare(a->original, b->original);
}

static Factor to_factor(const Expr *expr) {
    if (expr->op == OP_POWER)
        return (Factor){expr->operands[0], expr->operands[1], expr};
    return (Factor){expr, nullptr, expr};
}

static const Expr *merge_powers(Graph *graph, const Factor *factors, int count) {
    if (count == 1)
        return factors[0].original;
    const Expr **exponents = SCRATCH_ARRAY(const Expr *, count);
    for (int i = 0; i < count; i++)
        exponents[i] = factors[i].exponent ? factors[i].exponent : expr_number(graph, 1);
    const Expr *power = expr_power(graph, factors[0].base, expr_sum(graph, exponents, count));
    free((void *)exponents);
    return power;
}

// Merges the powers of each base. `factors` holds no number or product.
static const Expr *collect_factors(Graph *graph, double coefficient, Factor *factors, int count) {
    qsort(factors, (size_t)count, sizeof *factors, compare_factors);
    const Expr **operands = SCRATCH_ARRAY(const Expr *, count + 1);
    int retained = 1;
    bool needs_another_pass = false;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && factors[end].base == factors[first].base)
            end++;
        const Expr *power = merge_powers(graph, factors + first, end - first);
        needs_another_pass |= power->op == OP_NUMBER || power->op == OP_PRODUCT ||
                              to_factor(power).base != factors[first].base;
        operands[retained++] = power;
    }
    if (needs_another_pass)
        operands[0] = expr_number(graph, coefficient);
    const Expr *product =
        needs_another_pass ? expr_product(graph, operands, retained)
                           : join_with_number(graph, OP_PRODUCT, coefficient, operands, retained);
    free((void *)operands);
    return product;
}

const Expr *expr_product(Graph *graph, const Expr *const *factors, int count) {
    double coefficient = 1;
    int flat_count = 0;
    for (int i = 0; i < count && flat_count <= MAX_GRAPH_NODES && !graph->error; i++) {
        Monomial part = to_monomial(&factors[i]);
        coefficient *= part.coefficient;
        flat_count += part.count;
    }
    if (flat_count > MAX_GRAPH_NODES || !graph_count_work(graph, 2 * flat_count))
        return report_too_many_operands(graph);
    if (coefficient == 0)
        return expr_number(graph, 0);

    Factor *flat = SCRATCH_ARRAY(Factor, flat_count);
    for (int i = 0, at = 0; i < count; i++) {
        Monomial part = to_monomial(&factors[i]);
        for (int j = 0; j < part.count; j++)
            flat[at++] = to_factor(part.factors[j]);
    }
    const Expr *product = collect_factors(graph, coefficient, flat, flat_count);
    free(flat);
    return product;
}

static const Expr *distribute_power(Graph *graph, const Expr *product, const Expr *exponent) {
    const Expr **powers = SCRATCH_ARRAY(const Expr *, product->count);
    for (int i = 0; i < product->count; i++)
        powers[i] = expr_power(graph, product->operands[i], exponent);
    const Expr *result = expr_product(graph, powers, product->count);
    free((void *)powers);
    return result;
}

// Rewrites that are valid only for an integer exponent. Returns nullptr if none applies.
static const Expr *simplify_integer_power(Graph *graph, const Expr *base, const Expr *exponent) {
    double n = exponent->number;
    if (base->op == OP_POWER)
        return expr_power(graph, base->operands[0], expr_scale(graph, n, base->operands[1]));
    if (base->op == OP_PRODUCT && fabs(n) <= MAX_DISTRIBUTED_POWER &&
        isnormal(pow(to_monomial(&base).coefficient, n)))
        return distribute_power(graph, base, exponent);
    if (base->op != OP_CALL || fmod(n, 2) != 0)
        return nullptr;
    if (base->function == FUNCTION_SQRT)
        return expr_power(graph, base->operands[0], expr_number(graph, n / 2));
    return base->function == FUNCTION_ABS ? expr_power(graph, base->operands[0], exponent)
                                          : nullptr;
}

const Expr *expr_power(Graph *graph, const Expr *base, const Expr *exponent) {
    if (base->op == OP_NUMBER && exponent->op == OP_NUMBER)
        return expr_number(graph, pow(base->number, exponent->number));
    if (expr_is(exponent, 0) || expr_is(base, 1) || graph->error)
        return expr_number(graph, 1);
    if (expr_is(exponent, 1))
        return base;
    if (expr_is(exponent, 0.5))
        return expr_call(graph, FUNCTION_SQRT, base, nullptr);
    if (expr_is(base, M_E))
        return expr_call(graph, FUNCTION_EXP, exponent, nullptr);
    bool original = exponent->op == OP_NUMBER && fmod(exponent->number, 1) == 0;
    const Expr *simpler = original ? simplify_integer_power(graph, base, exponent) : nullptr;
    return simpler ? simpler : join(graph, OP_POWER, (const Expr *[]){base, exponent}, 2);
}

const Expr *expr_add(Graph *graph, const Expr *a, const Expr *b) {
    return expr_sum(graph, (const Expr *[]){a, b}, 2);
}

const Expr *expr_subtract(Graph *graph, const Expr *a, const Expr *b) {
    return expr_add(graph, a, expr_scale(graph, -1, b));
}

const Expr *expr_multiply(Graph *graph, const Expr *a, const Expr *b) {
    return expr_product(graph, (const Expr *[]){a, b}, 2);
}

const Expr *expr_scale(Graph *graph, double factor, const Expr *a) {
    return expr_multiply(graph, expr_number(graph, factor), a);
}

// The numbers are divided directly, because 49 * (1/49) is not 1.
const Expr *expr_divide(Graph *graph, const Expr *a, const Expr *b) {
    Monomial numerator = to_monomial(&a), denominator = to_monomial(&b);
    const Expr *ratio = expr_number(graph, numerator.coefficient / denominator.coefficient);
    const Expr *above =
        make_monomial_node(graph, (Monomial){1, numerator.factors, numerator.count, nullptr});
    const Expr *below =
        make_monomial_node(graph, (Monomial){1, denominator.factors, denominator.count, nullptr});
    return expr_product(
        graph, (const Expr *[]){ratio, above, expr_power(graph, below, expr_number(graph, -1))}, 3);
}
