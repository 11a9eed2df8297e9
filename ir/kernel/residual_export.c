#include "ir/kernel/residual_export.h"

#include "ir/node_map.h"
#include "ir/print.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_JACOBIAN_ENTRIES = 20000 };

static bool is_input(const Expr *node) {
    return node->op == OP_FIELD || node->op == OP_INTEGRAL ||
           (node->op == OP_SYMBOL && node->symbol != SYMBOL_PARAM);
}

typedef struct {
    const Expr *node;
    int group, within;
} SortKey;

static SortKey make_sort_key(const Problem *problem, const Expr *node) {
    enum { COORDINATE, NORMAL, COLUMN, UNKNOWN, FIELD_HERE, FIELD_ELSEWHERE, INTEGRAL };
    static const int groups[] = {[SYMBOL_COORDINATE] = COORDINATE,
                                 [SYMBOL_NORMAL] = NORMAL,
                                 [SYMBOL_COLUMN] = COLUMN,
                                 [SYMBOL_UNKNOWN] = UNKNOWN};
    if (node->op == OP_SYMBOL)
        return (SortKey){node, groups[node->symbol], 0};
    if (node->op == OP_INTEGRAL)
        return (SortKey){node, INTEGRAL, (int)node->id};
    const Expr *field_arguments = node->operands[0];
    return field_arguments == problem_field(problem, node->index)->operands[0]
               ? (SortKey){node, FIELD_HERE, 0}
               : (SortKey){node, FIELD_ELSEWHERE, (int)field_arguments->id};
}

static int compare_sort_keys(const void *first, const void *second) {
    const SortKey *a = first, *b = second;
    if (a->group != b->group)
        return a->group - b->group;
    if (a->within != b->within)
        return a->within - b->within;
    if (a->node->index != b->node->index)
        return a->node->index - b->node->index;
    return partial_compare(a->node->partial, b->node->partial);
}

typedef struct {
    const Problem *problem;
    NodeMap seen;
    SortKey *found;
    int count;
} InputCollector;

// The caller evaluates fields and integrals, so their operands are not inputs.
static void find_inputs(InputCollector *collector, const Expr *node) {
    if (node_map_find(&collector->seen, node_key(node)))
        return;
    node_map_add(&collector->seen, node_key(node));
    if (is_input(node))
        ARENA_PUSH(collector->seen.arena, SortKey, collector->found, collector->count) =
            make_sort_key(collector->problem, node);
    else
        for (int i = 0; i < node->count; i++)
            find_inputs(collector, node->operands[i]);
}

static ExprList list_inputs(Arena *arena, const Problem *problem, int term) {
    InputCollector collector = {problem, {.arena = arena}, nullptr, 0};
    for (int i = 0; i < problem->info.terms[term].output_count; i++)
        find_inputs(&collector, problem->terms[term].residuals[i]);
    if (collector.count > 0)
        qsort(collector.found, (size_t)collector.count, sizeof(SortKey), compare_sort_keys);
    ExprList inputs = {ARENA_ARRAY(arena, const Expr *, collector.count), collector.count};
    for (int i = 0; i < inputs.count; i++)
        inputs.items[i] = collector.found[i].node;
    return inputs;
}

// Returns nullptr if the input has no printable name that defines it.
static const char *format_input_name(Arena *arena, const Problem *problem, int term,
                                     const Expr *input) {
    if (input->op == OP_SYMBOL && input->symbol == SYMBOL_COLUMN)
        return problem->terms[term].column_names[input->index];
    ExprList nodes = expr_nodes(arena, &input, 1, true);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_ELEMENT)
            return nullptr;
    const char *name = print_expr(arena, problem, input);
    return strlen(name) >= MAX_PRINTED_BYTES || expr_has_symbol(input, SYMBOL_COLUMN) ? nullptr
                                                                                      : name;
}

typedef struct {
    const Expr **symbols, **values;
} Params;

static Params make_runtime_params(Arena *arena, const Problem *problem) {
    Graph *graph = problem->graph;
    Params params = {ARENA_ARRAY(arena, const Expr *, problem->param_count),
                     ARENA_ARRAY(arena, const Expr *, problem->param_count)};
    for (int i = 0; i < problem->param_count; i++) {
        const Param *param = &problem->params[i];
        const Expr *given = expr_symbol(graph, SYMBOL_SCALING, i);
        const Expr *in_file = expr_number(graph, param->value);
        params.symbols[i] = expr_symbol(graph, SYMBOL_PARAM, i);
        params.values[i] = param->structural ? in_file : given;
        if (!param_is_derived(param))
            continue;
        const Expr *derived = param->definition;
        expr_replace(graph, &derived, 1, params.symbols, params.values, i);
        const Expr *at_most = expr_condition(graph, OP_LESS_EQUAL, given, in_file);
        const Expr *at_least = expr_condition(graph, OP_LESS_EQUAL, in_file, given);
        params.values[i] =
            expr_if(graph, expr_condition(graph, OP_AND, at_most, at_least), derived, given);
    }
    return params;
}

static ResidualExport export_term(Arena *arena, const Problem *problem, int term, Params params) {
    Graph *graph = problem->graph;
    ExprList inputs = list_inputs(arena, problem, term);
    int residual_count = problem->info.terms[term].output_count;
    if ((double)residual_count * inputs.count > MAX_JACOBIAN_ENTRIES)
        return (ResidualExport){.skip_reason = arena_format(
                                    arena, "its Jacobian exceeds the limit of %d entries a point",
                                    MAX_JACOBIAN_ENTRIES)};
    const char **names = ARENA_ARRAY(arena, const char *, inputs.count);
    ExprList columns = {ARENA_ARRAY(arena, const Expr *, inputs.count), inputs.count};
    for (int i = 0; i < inputs.count; i++) {
        columns.items[i] = expr_symbol(graph, SYMBOL_COLUMN, i);
        names[i] = format_input_name(arena, problem, term, inputs.items[i]);
        if (!names[i])
            return (ResidualExport){
                .skip_reason = "an integrand or a field's argument in it reads a table, or "
                               "is too long to name"};
    }

    ExprList outputs = {ARENA_ARRAY(arena, const Expr *, residual_count * (1 + inputs.count)), 0};
    for (; outputs.count < residual_count; outputs.count++)
        outputs.items[outputs.count] = problem->terms[term].residuals[outputs.count];
    expr_replace(graph, outputs.items, residual_count, inputs.items, columns.items, inputs.count);
    for (int row = 0; row < residual_count; row++)
        for (int i = 0; i < inputs.count; i++)
            outputs.items[outputs.count++] =
                expr_derivative(graph, outputs.items[row], columns.items[i]);
    expr_replace(graph, outputs.items, outputs.count, params.symbols, params.values,
                 problem->param_count);
    if (graph_get_error(graph))
        return (ResidualExport){.skip_reason = arena_format(arena, "%s", graph_get_error(graph))};
    return (ResidualExport){nullptr, names, inputs, columns, outputs};
}

static void warn_of_term(const ResidualExport *export, const Term *term, int index,
                         Diagnostics *diagnostics) {
    if (export->skip_reason)
        report_warning(diagnostics, term->span, "term %d, '%s', is not exported as a residual: %s",
                       index, term->label, export->skip_reason);
    else if (export->inputs.count > 0 &&
             export->inputs.items[export->inputs.count - 1]->op == OP_INTEGRAL)
        report_warning(diagnostics, term->span,
                       "the residual of term %d, '%s', takes the value of each integral as an "
                       "input, and does not compute it",
                       index, term->label);
}

const ResidualExport *export_residuals(Arena *arena, const Problem *problem,
                                       Diagnostics *diagnostics) {
    for (int i = 0; i < problem->param_count; i++)
        if (problem->params[i].structural)
            report_warning(
                diagnostics, (Span){0},
                "param '%s' determines the domain, a set, a bound or a count, so a caller "
                "cannot change it; to do so, compile again with --set",
                problem->params[i].name);
    Params params = make_runtime_params(arena, problem);
    ResidualExport *exports = ARENA_ARRAY(arena, ResidualExport, problem->info.term_count);
    bool params_failed = graph_get_error(problem->graph) != nullptr;
    for (int i = 0; i < problem->info.term_count; i++) {
        exports[i] = export_term(arena, problem, i, params);
        warn_of_term(&exports[i], &problem->info.terms[i], i, diagnostics);
        if (!params_failed)
            graph_clear_error(problem->graph);
    }
    graph_clear_error(problem->graph);
    return exports;
}
