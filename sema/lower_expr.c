// Operators, vectors, components and conditions.
#include "sema/lower.h"

#include <math.h>

static Tensor report_invalid(const LoweringContext *context, const Node *node,
                             const char *message) {
    scope_error(context, node->span, "%s", message);
    return NO_TENSOR;
}

static Tensor make_condition_tensor(Scope *scope, const Expr *condition) {
    Tensor tensor = tensor_scalar(scope, condition);
    tensor.rank = RANK_CONDITION;
    return tensor;
}

// Lowers all children even if one fails, so that each error is reported. Returns nullptr if any
// fails.
static Tensor *lower_children(const LoweringContext *context, const Node *node) {
    Tensor *values = ARENA_ARRAY(context->scope->arena, Tensor, node->count);
    bool valid = true;
    for (int i = 0; i < node->count; i++) {
        values[i] = lower_value(context, node->children[i]);
        valid &= !tensor_failed(values[i]);
    }
    return valid ? values : nullptr;
}

// The sign belongs to the number, so that `-20 [degC]` is 253.15.
static Tensor lower_quantity(const LoweringContext *context, const Node *node, double sign) {
    Scope *scope = context->scope;
    UnitConversion conversion;
    const char *error = units_find_conversion(scope->arena, &scope->units, node->unit, &conversion);
    if (error)
        return report_invalid(context, node, error);
    double value = units_convert(conversion, sign * node->number);
    if (isinf(value))
        return report_invalid(context, node, "this number is too large for double precision");
    return scope_count_steps(context, node->span, 16)
               ? tensor_scalar(scope, expr_number(scope->graph, value))
               : NO_TENSOR;
}

static Tensor lower_number(const LoweringContext *context, const Node *node) {
    if (node->unit)
        return lower_quantity(context, node, 1);
    if (isinf(node->number) && !node->text)
        return report_invalid(context, node, "this number is too large for double precision");
    if (isinf(node->number) && !context->allows_infinity)
        return report_invalid(context, node, "`inf` can only be a bound of a field or an unknown");
    Graph *graph = context->scope->graph;
    return tensor_scalar(context->scope, node->kind == NODE_IMAGINARY
                                             ? expr_scale(graph, node->number,
                                                          expr_symbol(graph, SYMBOL_IMAGINARY, 0))
                                             : expr_number(graph, node->number));
}

bool require_components(const LoweringContext *context, Span span, int rows, int columns) {
    return (size_t)rows * (size_t)columns <= MAX_COMPONENTS ||
           scope_error(context, span, "this exceeds the limit of %d components", MAX_COMPONENTS);
}

static Tensor lower_tuple(const LoweringContext *context, const Node *node) {
    Scope *scope = context->scope;
    if (node->count == 1)
        return lower_any(context, node->children[0]);
    const Tensor *parts = lower_children(context, node);
    if (!parts)
        return NO_TENSOR;
    int width = parts[0].count;
    for (int i = 0; i < node->count; i++) {
        if (parts[i].rank == 2 || parts[i].count != width) {
            scope_error(
                context, node->children[i]->span,
                "a vector holds numbers, and a matrix holds rows of one length; this is %s%s%s",
                tensor_describe(scope, parts[i]), i > 0 ? ", and the first entry is " : "",
                i > 0 ? tensor_describe(scope, parts[0]) : "");
            return NO_TENSOR;
        }
    }
    if (!require_components(context, node->span, node->count, width))
        return NO_TENSOR;
    const Expr **items = allocate_items(scope, node->count * width);
    for (int i = 0; i < node->count * width; i++)
        items[i] = parts[i / width].items[i % width];
    return width == 1 ? tensor_vector(items, node->count)
                      : tensor_matrix(items, node->count, width);
}

static Tensor negate(const LoweringContext *context, Tensor value) {
    if (tensor_failed(value) || context->scope->steps > MAX_LOWERING_STEPS)
        return value;
    const Expr **items = allocate_items(context->scope, value.count);
    for (int i = 0; i < value.count; i++)
        items[i] = expr_scale(context->scope->graph, -1, value.items[i]);
    return tensor_like(value, items);
}

static Tensor lower_power(const LoweringContext *context, const Node *node) {
    const Node *power = node->children[1];
    if ((power->kind == NODE_NEGATE ? power->children[0] : power)->unit)
        return report_invalid(context, power,
                              "an exponent has no unit: write `1e3 [mm]` for `10^3 [mm]`");
    const Expr *base = lower_scalar(context, node->children[0], "the base of a power");
    const Expr *exponent = lower_scalar(context, node->children[1], "an exponent");
    if (!base || !exponent)
        return NO_TENSOR;
    return tensor_scalar(context->scope, expr_power(context->scope->graph, base, exponent));
}

Tensor add_tensors(const LoweringContext *context, const Node *node, const Tensor *parts,
                   int count) {
    Scope *scope = context->scope;
    Tensor shape = parts[0];
    for (int i = 1; i < count; i++) {
        Tensor part = parts[i];
        if (!scope_count_steps(context, node->span, (size_t)shape.count - 1))
            return NO_TENSOR;
        if (!tensor_match(scope, &shape, &part)) {
            scope_error(context, node->span, "%s cannot be added to %s",
                        tensor_describe(scope, part), tensor_describe(scope, shape));
            return NO_TENSOR;
        }
    }
    const Expr **items = allocate_items(scope, shape.count), **terms = allocate_items(scope, count);
    for (int k = 0; k < shape.count; k++) {
        for (int i = 0; i < count; i++)
            terms[i] = parts[i].items[parts[i].count > 1 ? k : 0];
        items[k] = expr_sum(scope->graph, terms, count);
        if (!scope_count_steps(context, node->span, k > 0 ? (size_t)count : 0))
            return NO_TENSOR;
    }
    return tensor_like(shape, items);
}

static Tensor lower_sum(const LoweringContext *context, const Node *node) {
    Tensor *parts = lower_children(context, node);
    for (int i = 1; parts && i < node->count; i++)
        if (node->children[i]->chain_operator == JOIN_MINUS)
            parts[i] = negate(context, parts[i]);
    return parts ? add_tensors(context, node, parts, node->count) : NO_TENSOR;
}

// Which factor gives a product its shape, or -1.
static int find_tensor_factor(const LoweringContext *context, const Node *node,
                              const Tensor *parts) {
    int shaping = 0;
    for (int i = 1; i < node->count; i++) {
        const Node *child = node->children[i];
        const char *error = nullptr;
        if (child->chain_operator == JOIN_OVERLAP)
            error = "`&` joins shapes; conditions are joined with `and`";
        else if (parts[i].count > 1 && child->chain_operator == JOIN_DIVIDE)
            error = "a vector or matrix cannot divide";
        else if (parts[i].count > 1 && parts[shaping].count > 1)
            error = "`*` scales by a number, and both sides here are vectors or matrices: write "
                    "`dot(a, b)`, or `advect(U, F)` for the derivative along U";
        if (error) {
            report_invalid(context, child, error);
            return -1;
        }
        if (parts[i].count > 1 || (parts[shaping].count == 1 && parts[i].rank > 0))
            shaping = i;
    }
    return shaping;
}

static Tensor lower_product(const LoweringContext *context, const Node *node) {
    Scope *scope = context->scope;
    const Tensor *parts = lower_children(context, node);
    int shaping = parts ? find_tensor_factor(context, node, parts) : -1;
    if (shaping < 0)
        return NO_TENSOR;
    Tensor shape = parts[shaping];
    if (!scope_count_steps(context, node->span, (size_t)(shape.count - 1) * (size_t)node->count))
        return NO_TENSOR;
    const Expr **items = allocate_items(scope, shape.count),
               **factors = allocate_items(scope, node->count);
    for (int k = 0; k < shape.count; k++) {
        int count = 0;
        for (int i = 0; i < node->count; i++) {
            const Expr *factor = parts[i].items[i == shaping ? k : 0];
            if (i == 0 || node->children[i]->chain_operator != JOIN_DIVIDE)
                factors[count++] = factor;
            else if (factors[count - 1]->op == OP_NUMBER) // so that 3/10 is rounded once
                factors[count - 1] = expr_divide(scope->graph, factors[count - 1], factor);
            else
                factors[count++] = expr_power(scope->graph, factor, expr_number(scope->graph, -1));
        }
        items[k] = expr_product(scope->graph, factors, count);
    }
    return tensor_like(shape, items);
}

// `a < b < c` holds if each comparison does.
static Tensor lower_comparison(const LoweringContext *context, const Node *node) {
    Graph *graph = context->scope->graph;
    const char *what = "a side of a comparison";
    const Expr *left = lower_real_scalar(context, node->children[0], what), *all = nullptr;
    for (int i = 1; i < node->count; i++) {
        const Expr *right = lower_real_scalar(context, node->children[i], what);
        if (!left || !right)
            return NO_TENSOR;
        ChainOperator chain_operator = node->children[i]->chain_operator;
        Op op =
            chain_operator == JOIN_LESS || chain_operator == JOIN_GREATER ? OP_LESS : OP_LESS_EQUAL;
        bool rising = chain_operator == JOIN_LESS || chain_operator == JOIN_LESS_EQUAL;
        const Expr *step = expr_condition(graph, op, rising ? left : right, rising ? right : left);
        all = all ? expr_condition(graph, OP_AND, all, step) : step;
        left = right;
    }
    return make_condition_tensor(context->scope, all);
}

static Tensor lower_logic(const LoweringContext *context, const Node *node, Op op) {
    Graph *graph = context->scope->graph;
    const Expr *all = lower_condition(context, node->children[0]);
    if (op == OP_NOT && all)
        all = expr_condition(graph, op, all, nullptr);
    for (int i = 1; i < node->count; i++) {
        const Expr *next = lower_condition(context, node->children[i]);
        all = all && next ? expr_condition(graph, op, all, next) : nullptr;
    }
    return make_condition_tensor(context->scope, all);
}

static Tensor lower_node(const LoweringContext *context, const Node *node) {
    switch (node->kind) {
    case NODE_NUMBER:
    case NODE_IMAGINARY:
        return lower_number(context, node);
    case NODE_NAME:
        return lower_name(context, node);
    case NODE_TUPLE:
        return lower_tuple(context, node);
    case NODE_CALL:
        return lower_call(context, node);
    case NODE_INDEX:
        return node->children[0]->kind == NODE_COLUMN ? lower_column(context, node)
                                                      : lower_index(context, node);
    case NODE_COLUMN:
        return lower_column(context, node);
    case NODE_NEGATE:
        if (node->children[0]->unit)
            return lower_quantity(context, node->children[0], -1);
        return negate(context, lower_value(context, node->children[0]));
    case NODE_POWER:
        return lower_power(context, node);
    case NODE_SUM:
        return lower_sum(context, node);
    case NODE_PRODUCT:
        return lower_product(context, node);
    case NODE_COMPARE:
        return lower_comparison(context, node);
    case NODE_AND:
        return lower_logic(context, node, OP_AND);
    case NODE_OR:
        return lower_logic(context, node, OP_OR);
    case NODE_NOT:
        return lower_logic(context, node, OP_NOT);
    case NODE_INSIDE:
        return make_condition_tensor(context->scope,
                                     lower_region(context, node->children[0], nullptr));
    case NODE_STRING:
        return report_invalid(context, node, "a string is not a number; it can only name a file");
    case NODE_LIST:
        return report_invalid(context, node,
                              "vectors and groups are written with `( )`, not `[ ]`");
    case NODE_RANGE:
        return report_invalid(context, node,
                              "a range can only be the first argument of `sum` or `union`");
    case NODE_IN:
        return report_invalid(context, node,
                              "`in` and a region belong in `integral`, `mean`, `maximum` or "
                              "`minimum`; a range is written `i in 1..10`");
    case NODE_SERIES:
        return report_invalid(context, node, "this takes one value; a number has a decimal point");
    default:
        return report_invalid(context, node,
                              "a set can only follow an equation, or stand in `integral`");
    }
}

Tensor lower_any(const LoweringContext *context, const Node *node) {
    Scope *scope = context->scope;
    if (!scope_count_steps(context, node->span, 1))
        return NO_TENSOR;
    Span outer = scope->span;
    scope->span = context->library_call ? context->library_call->span : node->span;
    graph_set_span(scope->graph, scope->span);
    scope->depth++;
    Tensor value = lower_node(context, node);
    scope->depth--;
    scope->span = outer;
    graph_set_span(scope->graph, outer);
    return scope_count_steps(context, node->span, 0) ? value : NO_TENSOR;
}

Tensor lower_value(const LoweringContext *context, const Node *node) {
    Tensor value = lower_any(context, node);
    if (!tensor_failed(value) && value.rank == RANK_CONDITION)
        return report_invalid(context, node, "a condition is not a number: write `if(COND, 1, 0)`");
    return value;
}

const Expr *lower_condition(const LoweringContext *context, const Node *node) {
    Tensor value = lower_any(context, node);
    if (!tensor_failed(value) && value.rank != RANK_CONDITION)
        value = report_invalid(context, node, "a condition is needed here, such as `x < 0.5`");
    return tensor_failed(value) ? nullptr : value.items[0];
}

const Expr *require_scalar(const LoweringContext *context, Tensor tensor, Span span,
                           const char *what) {
    if (tensor_failed(tensor))
        return nullptr;
    if (tensor.count == 1)
        return tensor.items[0];
    scope_error(
        context, span,
        "%s must be a number, but this is %s: take a component, as in `U[1]`, or its `norm`", what,
        tensor_describe(context->scope, tensor));
    return nullptr;
}

const Expr *lower_scalar(const LoweringContext *context, const Node *node, const char *what) {
    return require_scalar(context, lower_value(context, node), node->span, what);
}

bool forbid_dependencies(const LoweringContext *context, Tensor tensor, uint32_t reads, Span span,
                         const char *what) {
    static const struct {
        uint32_t bit;
        const char *words;
    } things[] = {
        {CONTAINS_FIELD, "a field"},
        {1U << SYMBOL_UNKNOWN, "an unknown"},
        {READS_COORDINATE, "a coordinate"},
        {READS_NORMAL, "the normal"},
        {READS_COLUMN, "a table's column"},
        {READS_DUMMY, "the variable of an integral"},
        {CONTAINS_EXTREMUM, "a `maximum` or `minimum`, which are for outputs and `eval`"},
        {CONTAINS_INTEGRAL, "an integral"},
    };
    uint32_t found = tensor_contains(tensor) & reads;
    for (size_t i = 0; i < COUNT_OF(things); i++)
        if (found & things[i].bit)
            return scope_error(context, span, "%s cannot depend on %s", what, things[i].words);
    return true;
}

Tensor substitute(const LoweringContext *context, Span span, Tensor tensor, const Expr *const *from,
                  const Expr *const *to, int count) {
    Scope *scope = context->scope;
    const Expr **items = nullptr;
    tensor = tensor_copy(scope, tensor, &items);
    expr_replace(scope->graph, items, tensor.count, from, to, count);
    return scope_count_steps(context, span, count_nodes(items, tensor.count)) ? tensor : NO_TENSOR;
}

size_t count_nodes(const Expr *const *roots, int count) {
    Arena scratch = {0};
    int size = expr_nodes(&scratch, roots, count, true).count;
    arena_free(&scratch);
    return (size_t)size;
}
