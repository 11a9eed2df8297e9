// From text to a checked problem, stage by stage.
#include "sema/lower.h"
#include "sema/pipeline.h"

static Scope *scope_create(Arena *arena, Loader *loader) {
    Scope *scope = ARENA_NEW(arena, Scope);
    scope->arena = arena;
    scope->graph = graph_create(arena);
    scope->jumps = jumps_create(scope->graph);
    scope->loader = loader;
    scope->problem = ARENA_NEW(arena, Problem);
    scope->problem->graph = scope->graph;
    scope->problem->scope = scope;
    scope->problem->info.domain.axes = scope->axes;
    return scope;
}

// Each compilation has the whole of every limit on work and errors.
static void scope_begin_compilation(Scope *scope, Diagnostics *diagnostics) {
    scope->diagnostics = diagnostics;
    scope->error_limit = diagnostics->error_count + MAX_ERRORS;
    scope->undeclared = (NameList){0};
    scope->steps = 0;
    scope->exhausted = false;
    graph_begin_work_limit(scope->graph);
}

static void scope_end_compilation(Scope *scope) {
    graph_end_work_limit(scope->graph);
    units_free(&scope->units);
}

static bool declares_axes(StatementKind kind) {
    return kind == STATEMENT_DOMAIN || kind == STATEMENT_TIME || kind == STATEMENT_VARY;
}

static bool lower_params_and_axes(Scope *scope, const StatementList *statement_list) {
    bool valid = true;
    for (int i = 0; i < statement_list->count && !scope_is_exhausted(scope); i++) {
        const ScopedStatement *scoped = &statement_list->statements[i];
        if (declares_axes(scoped->statement->kind))
            valid &= lower_axes(scoped);
        for (int k = 0; k < scoped->name_count && scoped->statement->kind == STATEMENT_PARAM; k++)
            resolve_binding(&scoped->context, scope->bindings[scoped->context.visible_count + k],
                            nullptr);
    }
    return valid && !scope->exhausted;
}

// Calls `lower` on each item of the statements of one kind, which hold for the whole problem.
static void lower_items(const StatementList *statement_list, StatementKind kind,
                        void (*lower)(const LoweringContext *, const Item *)) {
    for (int i = 0; i < statement_list->count; i++) {
        const ScopedStatement *scoped = &statement_list->statements[i];
        for (int k = 0; scoped->statement->kind == kind && k < scoped->statement->item_count; k++)
            if (!scope_is_exhausted(scoped->context.scope))
                lower(&scoped->context, &scoped->statement->items[k]);
    }
}

// Returns false if a term was lost to an error.
static bool lower_statements(Scope *scope, const StatementList *statement_list) {
    bool terms_complete = true;
    for (int i = 0; i < statement_list->count && !scope_is_exhausted(scope); i++) {
        const ScopedStatement *scoped = &statement_list->statements[i];
        if (scoped->statement->kind == STATEMENT_TERM)
            terms_complete &= lower_term(scoped);
        else
            lower_declaration(scoped);
    }
    return terms_complete;
}

// Whether there are coordinates, or nothing yet that needs them.
static bool check_axes(Scope *scope, const ProblemInput *input,
                       const StatementList *statement_list) {
    const Domain *domain = scope_domain(scope);
    if (domain->space_count > 0 || domain_time_axis(domain) >= 0)
        return true;
    Span span = {input->source, 0, 0};
    bool needed = !input->partial;
    for (int i = statement_list->count; i-- > 0;) {
        const Statement *statement = statement_list->statements[i].statement;
        if (statement->has_syntax_error)
            return false; // it may have been meant to declare them
        if (statement->kind == STATEMENT_TERM) {
            span = statement->span;
            needed = true;
        }
    }
    LoweringContext end = scope_end(scope);
    return !needed || scope_error(&end, span,
                                  "the problem has no coordinates: declare them as in "
                                  "`domain x in [0, 1]` or `time t in [0, 1]`");
}

static bool check_complete(Scope *scope, const Source *source) {
    const ProblemInfo *info = &scope->problem->info;
    LoweringContext end = scope_end(scope);
    Span start = {source, 0, 0};
    if (info->field_count == 0)
        return scope_error(&end, start, "the problem has no field: declare one as in `field u`");
    if (info->term_count == 0)
        return scope_error(&end, start,
                           "the problem has no equation: write one such as `u_xx = 1`");
    for (int i = 0; i < info->term_count; i++)
        if (scope->terms[i].weight > 0)
            return true;
    return scope_error(&end, start, "every term is switched off by a weight of 0");
}

static void publish(Scope *scope) {
    Problem *problem = scope->problem;
    for (int i = problem->param_count; i-- > 0;)
        if (scope->params[i].structural)
            mark_structural(scope, scope->params[i].definition);
    problem->params = scope->params;
    problem->terms = scope->term_exprs;
    problem->guesses = scope->guesses;
    problem->outputs = scope->outputs;
    problem->exacts = scope->exacts;
    problem->references = scope->references;
    problem->table_laws = scope->table_laws;
    problem->steep_ranges = scope->steep_ranges.items;
    problem->steep_range_count = scope->steep_ranges.count;
    problem->info.unknowns = scope->unknowns;
    problem->info.terms = scope->terms;
    scope->finished = true;
}

static bool lower_problem(Scope *scope, const ProblemInput *input) {
    int errors = scope->diagnostics->error_count;
    StatementList statement_list = {0};
    read_overrides(scope, input->overrides, input->override_count);
    if (!read_modules(scope, input->source, &statement_list) ||
        !lower_params_and_axes(scope, &statement_list))
        return false;
    order_axes(scope);
    if (!check_axes(scope, input, &statement_list))
        return false;
    lower_items(&statement_list, STATEMENT_PERIODIC, lower_periodic);
    bool terms_complete = lower_statements(scope, &statement_list);
    lower_items(&statement_list, STATEMENT_REFERENCE, lower_reference);
    lower_settings(scope, statement_list.blocks, statement_list.block_count, terms_complete);
    if (scope->diagnostics->error_count > errors ||
        (!input->partial && !check_complete(scope, input->source)))
        return false;
    publish(scope);
    return check_eigenproblem(scope) &&
           pipeline_run_passes(scope->jumps, scope->problem, scope->diagnostics);
}

Problem *problem_compile(Arena *arena, const ProblemInput *input, Diagnostics *diagnostics) {
    Scope *scope = scope_create(arena, input->loader);
    scope->format1 = input->format1;
    scope->is_partial = input->partial;
    scope_begin_compilation(scope, diagnostics);
    bool valid = lower_problem(scope, input);
    scope_end_compilation(scope);
    return valid ? scope->problem : nullptr;
}

bool problem_expression(Problem *problem, const Source *source, Tensor *result,
                        Diagnostics *diagnostics) {
    Scope *scope = problem->scope;
    scope_begin_compilation(scope, diagnostics);
    const Node *node = parse_expression(scope->arena, source, diagnostics);
    LoweringContext end = scope_end(scope);
    *result = node ? prepare_evaluation(&end, lower_any(&end, node), node->span,
                                        "an expression that is evaluated at any point")
                   : NO_TENSOR;
    scope_end_compilation(scope);
    graph_set_span(scope->graph, (Span){0});
    return !tensor_failed(*result);
}

NameList problem_names(Arena *arena, const Problem *problem) {
    LoweringContext end = scope_end(problem->scope);
    return scope_names(arena, &end);
}

NameKind problem_name_kind(const Problem *problem, const char *name) {
    LoweringContext end = scope_end(problem->scope);
    return scope_name_kind(&end, name);
}

Span problem_name_span(const Problem *problem, const char *name) {
    LoweringContext end = scope_end(problem->scope);
    const Binding *binding = scope_find(&end, name);
    return binding ? binding->span : (Span){0};
}
