// Checks the `exact` solution against every residual.
#include "ir/analysis/surfaces.h"
#include "ir/print.h"
#include "sema/check.h"

#include <math.h>
#include <string.h>

enum { SAMPLE_COUNT = 128, SAMPLE_COUNT_WITH_INTEGRALS = 16 };

// Relative residuals that pass. Quadrature and interpolation have errors of their own.
static const double ROUNDING_TOLERANCE = 1e-5, QUADRATURE_TOLERANCE = 1e-3;

typedef struct {
    int field;
    Partial partial;
    Interpreter *interpreter;
} KnownDerivative;

typedef struct {
    FieldReader reader;
    Probe *probe;
    const Expr **fields; // the answer for each, or nullptr
    bool *unknown_is_known;
    KnownDerivative *derivatives;
    int derivative_count;
    const Expr *level; // of the term being tried, or nullptr
} ExactSolution;

static Interpreter *get_derivative_interpreter(ExactSolution *solution, int field,
                                               Partial partial) {
    for (int i = 0; i < solution->derivative_count; i++)
        if (solution->derivatives[i].field == field &&
            partial_compare(solution->derivatives[i].partial, partial) == 0)
            return solution->derivatives[i].interpreter;
    Arena *arena = solution->probe->arena;
    const Expr *expr =
        expr_partial(solution->probe->problem->graph, solution->fields[field], partial);
    Interpreter *interpreter = interpreter_create(arena, &expr, 1);
    ARENA_PUSH(arena, KnownDerivative, solution->derivatives, solution->derivative_count) =
        (KnownDerivative){field, partial, interpreter};
    return interpreter;
}

// Steps just off the interface, to where its level has the sign of `side`.
static void offset_from_interface(const ExactSolution *solution, double *point, int side) {
    const Probe *probe = solution->probe;
    Graph *graph = probe->problem->graph;
    for (int axis = 0; axis < probe->domain->axis_count; axis++) {
        const Axis *range = &probe->domain->axes[axis];
        const Expr *x = expr_symbol(graph, SYMBOL_COORDINATE, axis);
        double slope = *probe_values(probe, expr_derivative(graph, solution->level, x),
                                     (ProbePoints){point, 1, 0});
        point[axis] +=
            1e-10 * (range->high - range->low) * function_value(FUNCTION_SIGN, side * slope, 0);
    }
}

static double read_exact_field(FieldReader *reader, int field, Partial partial, int side,
                               const double *arguments, int argument_count) {
    ExactSolution *solution = (ExactSolution *)reader;
    double point[2 * MAX_AXES] = {0}, value = NAN;
    memcpy(point, arguments, (size_t)argument_count * sizeof *point);
    if (side && solution->level)
        offset_from_interface(solution, point, side);
    probe_run(solution->probe, get_derivative_interpreter(solution, field, partial), point, &value);
    return value;
}

static bool is_plain_field(const Expr *expr) {
    if (expr->op != OP_FIELD || expr->partial.order > 0)
        return false;
    const Expr *field_arguments = expr->operands[0];
    for (int axis = 0; axis < field_arguments->count; axis++)
        if (field_arguments->operands[axis]->count > 0 ||
            (field_arguments->operands[axis]->axes & ~axis_bit(axis)))
            return false;
    return true;
}

static ExactSolution *collect_exact_solution(Arena *arena, const Problem *problem) {
    ExactSolution *solution = ARENA_NEW(arena, ExactSolution);
    *solution =
        (ExactSolution){.reader = {read_exact_field},
                        .probe = probe_create(arena, problem),
                        .fields = ARENA_ARRAY(arena, const Expr *, problem->info.field_count),
                        .unknown_is_known = ARENA_ARRAY(arena, bool, problem->info.unknown_count)};
    Environment *environment = &solution->probe->environment;
    double *unknowns =
        ARENA_COPY(arena, double, environment->unknowns, problem->info.unknown_count);
    for (const Exact *exact = problem->exacts; exact < problem->exacts + problem->exact_count;
         exact++)
        for (int i = 0; i < exact->actual.count; i++) {
            const Expr *actual = exact->actual.items[i], *expected = exact->expected.items[i];
            if (expected->contains & CONTAINS_FIELD)
                continue;
            if (is_plain_field(actual) && actual->axes == problem->info.fields[actual->index].axes)
                solution->fields[actual->index] = expected;
            if (actual->op == OP_SYMBOL && actual->symbol == SYMBOL_UNKNOWN) {
                unknowns[actual->index] = interpret(expected, environment);
                solution->unknown_is_known[actual->index] = true;
            }
        }
    environment->unknowns = unknowns;
    environment->fields = &solution->reader;
    return solution;
}

static bool has_exact_value(const ExactSolution *solution, const Expr *node) {
    if (node->op == OP_FIELD)
        return solution->fields[node->index] != nullptr;
    return node->op != OP_SYMBOL || node->symbol != SYMBOL_UNKNOWN ||
           solution->unknown_is_known[node->index];
}

// The last node evaluated without cancellation, from absolute values. `nodes` lists all nodes below
// it.
static const Expr *make_magnitude_bound(Arena *arena, Graph *graph, ExprList nodes) {
    NodeMap sizes = {.arena = arena};
    const Expr *size = nullptr;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        bool open = node->op == OP_SUM || node->op == OP_PRODUCT || node->op == OP_IF ||
                    node->op == OP_INTEGRAL;
        const Expr **parts = ARENA_COPY(arena, const Expr *, node->operands, node->count);
        for (int j = node->op == OP_IF; open && j < node->count; j++)
            parts[j] = node_map_add(&sizes, node_key(parts[j]))->expr;
        size =
            open ? expr_rebuild(graph, node, parts) : expr_call(graph, FUNCTION_ABS, node, nullptr);
        node_map_add(&sizes, node_key(node))->expr = size;
    }
    return size;
}

static ProbePoints sample_interface(const Probe *probe, const Expr *level) {
    Graph *graph = probe->problem->graph;
    JumpSurfaces *surfaces = surfaces_create(probe);
    surfaces_add(surfaces, expr_condition(graph, OP_LESS, expr_number(graph, 0), level));
    surfaces_locate(surfaces);
    bool actual = surfaces->count > 0 && !(level->contains & CONTAINS_SWITCH);
    return actual ? surfaces->items[0]->points : (ProbePoints){0};
}

static ProbePoints sample_term(const Probe *probe, const Term *term, const TermExprs *exprs,
                               int count) {
    if (term->table)
        return (ProbePoints){term->table->rows,
                             term->table->count < (size_t)count ? (int)term->table->count : count,
                             domain_point_width(probe->domain) + term->table->extra_count};
    return term->on_interface ? sample_interface(probe, exprs->level)
                              : probe_points(probe, term->set, count);
}

// The expression with each field read at the point itself.
static const Expr *remove_field_arguments(const Probe *probe, const Expr *expr) {
    ExprList nodes = expr_nodes(probe->arena, &expr, 1, false);
    const Expr **plain = ARENA_ARRAY(probe->arena, const Expr *, nodes.count);
    int count = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op != OP_FIELD)
            continue;
        const Expr *field_arguments = problem_field(probe->problem, node->index)->operands[0];
        plain[count] =
            expr_field(probe->problem->graph, node->index, node->partial, field_arguments);
        nodes.items[count++] = node;
    }
    expr_replace(probe->problem->graph, &expr, 1, nodes.items, plain, count);
    return expr;
}

// The summands may all vanish on the term's set, as in `u = 0 on boundary`, so their mean magnitude
// is taken over the domain, with the normals of the set's points.
static double get_mean_magnitude(const Probe *probe, const Expr *size, ProbePoints points) {
    ProbePoints inner = probe_points(probe, nullptr, points.count);
    int axis_count = probe->domain->axis_count;
    double *rows = ARENA_COPY(probe->arena, double, inner.rows, inner.count *inner.width);
    for (int i = 0; i < inner.count; i++)
        memcpy(rows + i * inner.width + axis_count, point_at(points, i) + axis_count,
               (size_t)probe->domain->space_count * sizeof *rows);
    inner.rows = rows;
    const double *sizes = probe_values(probe, remove_field_arguments(probe, size), inner);
    double total = 0;
    for (int i = 0; i < inner.count; i++)
        total += isfinite(sizes[i]) ? sizes[i] / inner.count : 0;
    return total;
}

// Updates `check` if this component has a larger relative residual.
static void check_component(ExactSolution *solution, const Term *term, const TermExprs *exprs,
                            int output, ExactCheck *check) {
    Probe *probe = solution->probe;
    Graph *graph = probe->problem->graph;
    const Expr *residual = exprs->residuals[output];
    ExprList nodes = expr_nodes(probe->arena, &residual, 1, true);
    bool integrates = residual->contains & CONTAINS_INTEGRAL, approximate = integrates;
    for (int i = 0; i < nodes.count; i++) {
        if (!has_exact_value(solution, nodes.items[i]))
            return;
        approximate |= nodes.items[i]->op == OP_ELEMENT;
    }
    ProbePoints points =
        sample_term(probe, term, exprs, integrates ? SAMPLE_COUNT_WITH_INTEGRALS : SAMPLE_COUNT);
    const Expr *roots[] = {residual, make_magnitude_bound(probe->arena, graph, nodes),
                           exprs->where ? exprs->where : expr_number(graph, 1)};
    double mean_magnitude = points.count ? get_mean_magnitude(probe, roots[1], points) : 0;
    Interpreter *interpreter = interpreter_create(probe->arena, roots, 3);
    for (int i = 0; i < points.count && !graph_get_error(graph); i++) {
        double values[3];
        probe->environment.columns = point_at(points, i) + domain_point_width(probe->domain);
        probe_run(probe, interpreter, point_at(points, i), values);
        probe->environment.columns = nullptr;
        const bool *measured = term->table ? term->table->measured : nullptr;
        if (values[2] == 0 || !isfinite(values[0]) ||
            (measured && !measured[i * term->output_count + output]))
            continue;
        double relative = values[0] == 0 ? 0 : fabs(values[0]) / fmax(values[1], mean_magnitude);
        bool fails = relative > (approximate ? QUADRATURE_TOLERANCE : ROUNDING_TOLERANCE);
        if (check->outcome == EXACT_NOT_CHECKED || relative > check->relative)
            *check =
                (ExactCheck){fails || check->outcome == EXACT_FAILS ? EXACT_FAILS : EXACT_HOLDS,
                             values[0], relative, point_at(points, i)};
    }
}

static void warn_of_failure(Arena *arena, const Domain *domain, const Term *term, ExactCheck check,
                            Diagnostics *diagnostics) {
    const char *point = domain_format_point(arena, domain, check.point, term->free_axes);
    report_warning(
        diagnostics, term->span,
        "the exact solution does not satisfy %s: its residual is %.3g%s%s, which is %.2g "
        "relative to the magnitude of its summands",
        term->label, check.residual, *point ? " at " : "", point, check.relative);
}

const ExactCheck *check_exact_solution(Arena *arena, const Problem *problem,
                                       Diagnostics *diagnostics) {
    const ProblemInfo *info = &problem->info;
    ExactCheck *checks = ARENA_ARRAY(arena, ExactCheck, info->term_count);
    graph_begin_work_limit(problem->graph);
    for (int i = 0;
         i < info->term_count && problem->exact_count > 0 && !graph_get_error(problem->graph);
         i++) {
        const Term *term = &info->terms[i];
        Arena scratch = {0};
        ExactSolution *solution = collect_exact_solution(&scratch, problem);
        solution->level = problem->terms[i].level;
        for (int output = 0; output < term->output_count; output++)
            check_component(solution, term, &problem->terms[i], output, &checks[i]);
        if (graph_get_error(problem->graph)) {
            checks[i] = (ExactCheck){0};
            report_note(diagnostics, term->span,
                        "checking `exact` exceeds the work limit, and stops at this term");
        }
        if (checks[i].point)
            checks[i].point = ARENA_COPY(arena, double, checks[i].point, info->domain.axis_count);
        if (checks[i].outcome == EXACT_FAILS && !term->table && term->weight > 0)
            warn_of_failure(&scratch, &info->domain, term, checks[i], diagnostics);
        arena_free(&scratch);
    }
    graph_end_work_limit(problem->graph);
    return checks;
}
