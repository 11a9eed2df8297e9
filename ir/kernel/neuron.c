#include "ir/kernel/neuron.h"

const Expr *activation_expr(Graph *graph, Activation activation, const Expr *z) {
    if (activation != ACTIVATION_SWISH)
        return expr_call(graph, activation == ACTIVATION_SIN ? FUNCTION_SIN : FUNCTION_TANH, z,
                         nullptr);
    const Expr *half = expr_scale(graph, 0.5, z);
    return expr_multiply(
        graph, half,
        expr_add(graph, expr_number(graph, 1), expr_call(graph, FUNCTION_TANH, half, nullptr)));
}

static bool has_factor(const Expr *term, const Expr *factor) {
    if (term->op != OP_PRODUCT)
        return false;
    for (int i = 0; i < term->count; i++)
        if (term->operands[i] == factor)
            return true;
    return false;
}

static const Expr *find_most_common_factor(const Expr *sum) {
    const Expr *best = nullptr;
    int maximum = 1;
    for (int i = 0; i < sum->count; i++) {
        const Expr *term = sum->operands[i];
        for (int k = 0; term->op == OP_PRODUCT && k < term->count; k++) {
            int uses = 0;
            for (int j = i; j < sum->count; j++)
                uses += has_factor(sum->operands[j], term->operands[k]);
            if (uses > maximum && !expr_is(term->operands[k], -1)) {
                maximum = uses;
                best = term->operands[k];
            }
        }
    }
    return best;
}

// Horner's scheme in many variables: it saves about a third of the multiplications.
static const Expr *factor_sum(Graph *graph, const Expr *expr) {
    const Expr *factor = expr->op == OP_SUM ? find_most_common_factor(expr) : nullptr;
    if (!factor)
        return expr;
    Arena scratch = {0};
    ExprList inside = {0};
    ExprList outside = {0};
    for (int i = 0; i < expr->count; i++) {
        const Expr *term = expr->operands[i];
        if (!has_factor(term, factor)) {
            ARENA_PUSH(&scratch, const Expr *, outside.items, outside.count) = term;
            continue;
        }
        ExprList others = {0};
        for (int k = 0; k < term->count; k++)
            if (term->operands[k] != factor)
                ARENA_PUSH(&scratch, const Expr *, others.items, others.count) = term->operands[k];
        ARENA_PUSH(&scratch, const Expr *, inside.items, inside.count) =
            expr_product(graph, others.items, others.count);
    }
    const Expr *grouped = factor_sum(graph, expr_sum(graph, inside.items, inside.count));
    const Expr *rest = factor_sum(graph, expr_sum(graph, outside.items, outside.count));
    arena_free(&scratch);
    return expr_add(graph, expr_multiply(graph, factor, grouped), rest);
}

// A generic function of the coordinates, whose field index is its group of locals.
static const Expr *make_generic_function(Graph *graph, JetGroup group) {
    const Expr *coordinates[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++)
        coordinates[axis] = expr_symbol(graph, SYMBOL_COORDINATE, axis);
    return expr_field(graph, (int)group, (Partial){0},
                      expr_field_arguments(graph, coordinates, MAX_AXES, 0));
}

// The channels of `expr`, in terms of the channels of its generic functions.
static void derive_channels(Graph *graph, const ChannelSpace *space, const Expr *expr,
                            const Expr **results) {
    for (int c = 0; c < space->count; c++) {
        Operator channel = space->channels[c];
        results[c] = expr_number(graph, 0);
        for (int i = 0; i < channel.count; i++) {
            const Expr *part = expr_partial(graph, expr, channel.summands[i].partial);
            double coefficient = channel.summands[i].coefficient;
            // Spread over the terms, so that they can be regrouped by common factors.
            for (int k = 0; k < (part->op == OP_SUM ? part->count : 1); k++)
                results[c] = expr_add(
                    graph, results[c],
                    expr_scale(graph, coefficient, part->op == OP_SUM ? part->operands[k] : part));
        }
    }
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, results, space->count, false);
    const Expr **locals = ARENA_ARRAY(&scratch, const Expr *, nodes.count);
    int count = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op != OP_FIELD)
            continue;
        int index =
            node->index == JET_SLOPE ? node->partial.order : channel_of_pivot(space, node->partial);
        locals[count] =
            index < 0 ? expr_number(graph, 0) : jet_local(graph, (JetGroup)node->index, index);
        nodes.items[count++] = node;
    }
    expr_replace(graph, results, space->count, nodes.items, locals, count);
    arena_free(&scratch);
    for (int c = 0; c < space->count; c++)
        results[c] = factor_sum(graph, results[c]);
}

// The adjoint of `input`, given a group of locals that hold the adjoints of `outputs`.
static const Expr *derive_adjoint(Graph *graph, const Expr *input, const Expr *const *outputs,
                                  int count, JetGroup adjoint_group) {
    const Expr *terms[MAX_CHANNELS];
    for (int c = 0; c < count; c++)
        terms[c] = expr_multiply(graph, jet_local(graph, adjoint_group, c),
                                 expr_derivative(graph, outputs[c], input));
    return factor_sum(graph, expr_sum(graph, terms, count));
}

static void derive_activation(Graph *graph, const ChannelSpace *space, Activation activation,
                              NeuronRule *rule) {
    const Expr *value = jet_local(graph, JET_Z, 0);
    const Expr **slopes = rule->definitions[JET_SLOPE];
    slopes[0] = activation_expr(graph, activation, value);
    for (int order = 1; order <= space->order + 1; order++)
        slopes[order] = expr_derivative(graph, slopes[order - 1], value);

    const Expr *z = make_generic_function(graph, JET_Z);
    const Expr **s = rule->definitions[JET_S];
    derive_channels(
        graph, space,
        expr_field(graph, JET_SLOPE, (Partial){0}, expr_field_arguments(graph, &z, 1, 0)), s);

    const Expr *through_slopes[MAX_DERIVATIVE_ORDER + 1];
    for (int order = 0; order <= space->order; order++)
        through_slopes[order] =
            expr_multiply(graph, jet_local(graph, JET_SLOPE, order + 1),
                          derive_adjoint(graph, jet_local(graph, JET_SLOPE, order), s, space->count,
                                         JET_S_ADJOINT));
    rule->adjoints[JET_Z][0] = expr_sum(graph, through_slopes, space->order + 1);
    for (int c = 1; c < space->count; c++)
        rule->adjoints[JET_Z][c] =
            derive_adjoint(graph, jet_local(graph, JET_Z, c), s, space->count, JET_S_ADJOINT);
}

static void derive_combination(Graph *graph, const ChannelSpace *space, NeuronKind kind,
                               NeuronRule *rule) {
    const Expr *output = make_generic_function(graph, JET_S);
    const Expr *u = make_generic_function(graph, JET_U);
    if (kind == NEURON_DIFFERENCE)
        output = expr_subtract(graph, output, u);
    if (kind == NEURON_GATE)
        output =
            expr_add(graph, u, expr_multiply(graph, output, make_generic_function(graph, JET_D)));
    derive_channels(graph, space, output, rule->outputs);

    rule->input_count = (int)kind + 1;
    for (int c = 0; c < space->count; c++) {
        rule->definitions[JET_S_ADJOINT][c] = derive_adjoint(
            graph, jet_local(graph, JET_S, c), rule->outputs, space->count, JET_OUTPUT_ADJOINT);
        for (int input = JET_U; input < rule->input_count && input < JET_INPUT_COUNT; input++)
            rule->adjoints[input][c] =
                derive_adjoint(graph, jet_local(graph, (JetGroup)input, c), rule->outputs,
                               space->count, JET_OUTPUT_ADJOINT);
    }
}

static ExprList find_saved_values(Graph *graph, const Expr *const *slopes, int count) {
    Arena *arena = graph_arena(graph);
    ExprList nodes = expr_nodes(arena, slopes, count, false);
    ExprList saved = {0};
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_CALL)
            ARENA_PUSH(arena, const Expr *, saved.items, saved.count) = nodes.items[i];

    const Expr **rest = ARENA_COPY(arena, const Expr *, slopes, count);
    const Expr **placeholders = ARENA_ARRAY(arena, const Expr *, saved.count);
    for (int i = 0; i < saved.count; i++)
        placeholders[i] = expr_symbol(graph, SYMBOL_SCALING, i);
    expr_replace(graph, rest, count, saved.items, placeholders, saved.count);
    bool reads_value = false;
    for (int i = 0; i < count; i++)
        reads_value |= expr_has_symbol(rest[i], SYMBOL_LOCAL);
    if (reads_value)
        ARENA_PUSH(arena, const Expr *, saved.items, saved.count) = jet_local(graph, JET_Z, 0);
    return saved;
}

const NeuronRule *neuron_rule(Graph *graph, const ChannelSpace *space, Activation activation,
                              NeuronKind kind) {
    NeuronRule *rule = ARENA_NEW(graph_arena(graph), NeuronRule);
    derive_activation(graph, space, activation, rule);
    derive_combination(graph, space, kind, rule);
    rule->saved = find_saved_values(graph, rule->definitions[JET_SLOPE], space->order + 2);
    return rule;
}
