#include "ir/kernel/plan.h"

#include "ir/kernel/model_expr.h"

#include <math.h>

typedef struct {
    Arena *arena;
    const Problem *problem;
    Graph *graph;
    const Layout *layout;
    bool adjoints;
    Diagnostics *diagnostics;
} Planner;

static ExprList list_nodes(const Planner *planner, ExprList roots, Op op, bool enter_integrals) {
    ExprList nodes = expr_nodes(planner->arena, roots.items, roots.count, enter_integrals);
    ExprList found = {nodes.items, 0};
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == op)
            found.items[found.count++] = nodes.items[i];
    return found;
}

static void append(const Planner *planner, ExprList *list, const Expr *expr) {
    ARENA_PUSH(planner->arena, const Expr *, list->items, list->count) = expr;
}

static ExprList copy_list(const Planner *planner, ExprList list) {
    ExprList copy = {0};
    for (int i = 0; i < list.count; i++)
        append(planner, &copy, list.items[i]);
    return copy;
}

// The list, followed by a run of symbols.
static ExprList append_symbols(const Planner *planner, ExprList list, SymbolKind kind, int first,
                               int count) {
    ExprList longer = copy_list(planner, list);
    for (int i = 0; i < count; i++)
        append(planner, &longer, expr_symbol(planner->graph, kind, first + i));
    return longer;
}

// Afterwards a field node denotes a network's raw output, and an unknown its raw parameter.
static void substitute_raw_outputs(const Planner *planner, ExprList roots) {
    Graph *graph = planner->graph;
    ExprList fields = list_nodes(planner, roots, OP_FIELD, true);
    const Expr **forms = ARENA_ARRAY(planner->arena, const Expr *, fields.count);
    for (int i = 0; i < fields.count; i++) {
        const Expr *node = fields.items[i];
        const Expr *raw = problem_field(planner->problem, node->index);
        forms[i] =
            expr_partial(graph, model_field(planner->problem, node->index, raw), node->partial);
        expr_replace(graph, &forms[i], 1, raw->operands, node->operands, 1);
    }
    expr_replace(graph, roots.items, roots.count, fields.items, forms, fields.count);

    ExprList unknowns = append_symbols(planner, (ExprList){0}, SYMBOL_UNKNOWN, 0,
                                       planner->problem->info.unknown_count);
    forms = ARENA_ARRAY(planner->arena, const Expr *, unknowns.count);
    for (int i = 0; i < unknowns.count; i++)
        forms[i] = model_unknown(planner->problem, i, unknowns.items[i]);
    expr_replace(graph, roots.items, roots.count, unknowns.items, forms, unknowns.count);
}

// The size of a derivative's unit: a power of two, so that changing to it is exact.
static double get_derivative_scale(const Planner *planner, Partial partial) {
    double unit = 1;
    for (int k = 0; k < partial.order; k++) {
        const Axis *axis = &planner->problem->info.domain.axes[partial.axes[k]];
        unit = ldexp(unit, ilogb(axis->high - axis->low) - 1);
    }
    return unit;
}

// A residual's derivative by a field node is a sum of numbers times other expressions. The nodes
// that share one such expression are only ever read in the combination that their numbers give.
typedef struct {
    int root, field;
    const Expr *base;
    Operator op;
} Combination;

typedef struct {
    Combination *items;
    int count;
} Combinations;

static void add_summand(const Planner *planner, Combinations *found, int root, const Expr *node,
                        const Expr *derivative, double factor) {
    if (derivative->op == OP_SUM) {
        for (int i = 0; i < derivative->count; i++)
            add_summand(planner, found, root, node, derivative->operands[i], factor);
        return;
    }
    if (derivative->op == OP_PRODUCT && derivative->operands[0]->op == OP_NUMBER) {
        add_summand(planner, found, root, node,
                    expr_product(planner->graph, derivative->operands + 1, derivative->count - 1),
                    factor * derivative->operands[0]->number);
        return;
    }
    const Expr *base = derivative->op == OP_NUMBER ? nullptr : derivative;
    factor *= (base ? 1 : derivative->number) / get_derivative_scale(planner, node->partial);
    if (factor == 0)
        return;
    int at = 0;
    while (at < found->count && (found->items[at].root != root || found->items[at].base != base ||
                                 found->items[at].field != node->index))
        at++;
    if (at == found->count)
        ARENA_PUSH(planner->arena, Combination, found->items, found->count) =
            (Combination){root, node->index, base, {0}};
    Operator *op = &found->items[at].op;
    if (op->count > 0 && partial_compare(op->summands[op->count - 1].partial, node->partial) == 0) {
        op->summands[op->count - 1].coefficient += factor;
        op->count -= op->summands[op->count - 1].coefficient == 0;
    } else {
        ARENA_PUSH(planner->arena, Summand, op->summands, op->count) =
            (Summand){node->partial, factor};
    }
}

static bool is_piecewise_constant(const Expr *node) {
    return node->op == OP_LESS || node->op == OP_LESS_EQUAL || node->op == OP_INTERVAL ||
           (node->op == OP_CALL &&
            (node->function == FUNCTION_SIGN || node->function == FUNCTION_FLOOR));
}

// The channels that `roots` need of `fields`, the nodes of one network call.
static const ChannelSpace *find_channels(const Planner *planner, ExprList roots, ExprList fields,
                                         int first_local) {
    ExprList readers = copy_list(planner, roots);
    ExprList nodes = expr_nodes(planner->arena, roots.items, roots.count, false);
    for (int i = 0; i < nodes.count; i++)
        if (is_piecewise_constant(nodes.items[i]) && (nodes.items[i]->contains & CONTAINS_FIELD))
            for (int k = 0; k < nodes.items[i]->count; k++)
                append(planner, &readers, nodes.items[i]->operands[k]);

    ExprList locals =
        append_symbols(planner, (ExprList){0}, SYMBOL_LOCAL, first_local, fields.count);
    expr_replace(planner->graph, readers.items, readers.count, fields.items, locals.items,
                 fields.count);
    Combinations found = {0};
    for (int i = 0; i < fields.count; i++)
        for (int root = 0; root < readers.count; root++)
            add_summand(planner, &found, root, fields.items[i],
                        expr_derivative(planner->graph, readers.items[root], locals.items[i]), 1);

    Operator *required = ARENA_ARRAY(planner->arena, Operator, found.count);
    for (int i = 0; i < found.count; i++)
        required[i] = found.items[i].op;
    return channels_spanning(planner->arena, required, found.count);
}

static const Expr *const *make_network_inputs(const Planner *planner, const Network *network,
                                              const ChannelSpace *space,
                                              const Expr *field_arguments) {
    Graph *graph = planner->graph;
    ExprList inputs = {0};
    for (int i = 0; i < network->input_count; i++) {
        const Expr *input =
            model_input(planner->problem, network->inputs[i], field_arguments->index);
        for (int c = 0; c < space->count; c++) {
            const Expr *channel = expr_number(graph, 0);
            for (int k = 0; k < space->channels[c].count; k++) {
                Summand summand = space->channels[c].summands[k];
                channel = expr_add(
                    graph, channel,
                    expr_scale(graph,
                               summand.coefficient * get_derivative_scale(planner, summand.partial),
                               expr_partial(graph, input, summand.partial)));
            }
            append(planner, &inputs, channel);
        }
    }
    ExprList coordinates =
        append_symbols(planner, (ExprList){0}, SYMBOL_COORDINATE, 0, field_arguments->count);
    expr_replace(graph, inputs.items, inputs.count, coordinates.items, field_arguments->operands,
                 field_arguments->count);
    return inputs.items;
}

static int find_network(const Planner *planner, int field) {
    int network = 0;
    while (planner->layout->networks[network].axes != planner->problem->info.fields[field].axes)
        network++;
    return network;
}

// Removes the first of `remaining`, and all other nodes of the same network call, from that list.
static ExprList take_call_fields(const Planner *planner, ExprList *remaining) {
    const Expr *first = remaining->items[0];
    ExprList taken = {0};
    append(planner, &taken, first);
    int left = 0;
    for (int i = 1; i < remaining->count; i++) {
        const Expr *node = remaining->items[i];
        if (node->operands[0] == first->operands[0] &&
            find_network(planner, node->index) == find_network(planner, first->index))
            append(planner, &taken, node);
        else
            remaining->items[left++] = node;
    }
    remaining->count = left;
    return taken;
}

static const Expr *read_call_output(const Planner *planner, const NetworkCall *call,
                                    const Expr *node) {
    const Network *network = &planner->layout->networks[call->network];
    int channel = channel_of_pivot(call->space, node->partial);
    if (channel < 0)
        return expr_number(planner->graph, 0);
    int output = 0;
    while (network->fields[output] != node->index)
        output++;
    int local = call->first_local + output * call->space->count + channel;
    return expr_scale(planner->graph, 1 / get_derivative_scale(planner, node->partial),
                      expr_symbol(planner->graph, SYMBOL_LOCAL, local));
}

static bool plan_network_calls(const Planner *planner, Plan *plan, ExprList roots) {
    NetworkCall *network_calls = nullptr;
    plan->first_output_adjoint = plan->integral_count;
    for (ExprList remaining = list_nodes(planner, roots, OP_FIELD, false); remaining.count > 0;) {
        ExprList fields = take_call_fields(planner, &remaining);
        NetworkCall call = {.network = find_network(planner, fields.items[0]->index),
                            .space =
                                find_channels(planner, roots, fields, plan->first_output_adjoint),
                            .first_local = plan->first_output_adjoint};
        if (!call.space)
            return report_error(planner->diagnostics, fields.items[0]->span,
                                "this needs more than %d derivative channels, which is the limit",
                                MAX_CHANNELS);
        const Network *network = &planner->layout->networks[call.network];
        call.inputs =
            make_network_inputs(planner, network, call.space, fields.items[0]->operands[0]);
        const Expr **reads = ARENA_ARRAY(planner->arena, const Expr *, fields.count);
        for (int i = 0; i < fields.count; i++)
            reads[i] = read_call_output(planner, &call, fields.items[i]);
        expr_replace(planner->graph, roots.items, roots.count, fields.items, reads, fields.count);
        plan->first_output_adjoint += network->field_count * call.space->count;
        ARENA_PUSH(planner->arena, NetworkCall, network_calls, plan->network_call_count) = call;
    }
    plan->network_calls = network_calls;
    return true;
}

static const Plan *plan_outputs(const Planner *planner, ExprList outputs, ExprList columns);

static bool reads_any(const Planner *planner, const Expr *expr, ExprList columns) {
    ExprList used = list_nodes(planner, (ExprList){&expr, 1}, OP_SYMBOL, true);
    for (int i = 0; i < used.count; i++)
        for (int k = 0; k < columns.count; k++)
            if (used.items[i] == columns.items[k])
                return true;
    return false;
}

static bool plan_integrals(const Planner *planner, Plan *plan, ExprList roots) {
    ExprList nodes = list_nodes(planner, roots, OP_INTEGRAL, false);
    PlanIntegral *integrals = ARENA_ARRAY(planner->arena, PlanIntegral, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        const Expr *integrand = node->operands[0];
        if (node->reduction != REDUCTION_INTEGRAL)
            return report_error(planner->diagnostics, node->span,
                                "a `maximum` or `minimum` cannot be compiled into a kernel");
        int width = node->set ? domain_point_width(&planner->problem->info.domain) : 1;
        integrals[i] = (PlanIntegral){
            plan_outputs(planner, (ExprList){&integrand, 1},
                         append_symbols(planner, plan->columns, SYMBOL_DUMMY, node->index, width)),
            node->set, !reads_any(planner, integrand, plan->columns)};
        if (!integrals[i].integrand)
            return false;
    }
    ExprList locals = append_symbols(planner, (ExprList){0}, SYMBOL_LOCAL, 0, nodes.count);
    expr_replace(planner->graph, roots.items, roots.count, nodes.items, locals.items, nodes.count);
    plan->integrals = integrals;
    plan->integral_count = nodes.count;
    return true;
}

static const Expr *const *derive_adjoints(const Planner *planner, const Plan *plan, SymbolKind kind,
                                          int count) {
    Graph *graph = planner->graph;
    ExprList adjoints = append_symbols(planner, (ExprList){0}, kind, 0, count);
    const Expr **terms = ARENA_ARRAY(planner->arena, const Expr *, plan->outputs.count);
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < plan->outputs.count; i++)
            terms[i] = expr_multiply(
                graph, expr_derivative(graph, plan->outputs.items[i], adjoints.items[k]),
                expr_symbol(graph, SYMBOL_LOCAL, plan->first_output_adjoint + i));
        adjoints.items[k] = expr_sum(graph, terms, plan->outputs.count);
    }
    return adjoints.items;
}

static const Plan *plan_outputs(const Planner *planner, ExprList outputs, ExprList columns) {
    Plan *plan = ARENA_NEW(planner->arena, Plan);
    plan->columns = columns;
    plan->outputs = copy_list(planner, outputs);
    if (!plan_integrals(planner, plan, plan->outputs) ||
        !plan_network_calls(planner, plan, plan->outputs))
        return nullptr;
    if (planner->adjoints) {
        plan->local_adjoints =
            derive_adjoints(planner, plan, SYMBOL_LOCAL, plan->first_output_adjoint);
        plan->unknown_adjoints =
            derive_adjoints(planner, plan, SYMBOL_UNKNOWN, planner->problem->info.unknown_count);
    }
    return plan;
}

const Plan *plan_create(Arena *arena, const Problem *problem, const Layout *layout,
                        PlanRequest request, Diagnostics *diagnostics) {
    const Planner planner = {arena, problem, problem->graph, layout, request.adjoints, diagnostics};
    ExprList outputs = {ARENA_COPY(arena, const Expr *, request.outputs, request.output_count),
                        request.output_count};
    problem_fold_params(problem, outputs.items, outputs.count);
    substitute_raw_outputs(&planner, outputs);

    const Domain *domain = &problem->info.domain;
    ExprList columns =
        append_symbols(&planner, (ExprList){0}, SYMBOL_COORDINATE, 0, domain->axis_count);
    columns = append_symbols(&planner, columns, SYMBOL_NORMAL, 0, domain->space_count);
    columns = append_symbols(&planner, columns, SYMBOL_COLUMN, 0, request.extra_columns);
    const Plan *plan = plan_outputs(&planner, outputs, columns);
    if (plan && graph_get_error(problem->graph)) {
        report_error(diagnostics, request.outputs[0]->span, "%s", graph_get_error(problem->graph));
        graph_clear_error(problem->graph);
        return nullptr;
    }
    return plan;
}
