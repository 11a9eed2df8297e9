// Each clamped argument is replaced by one that is NaN out of range. The residual then shows a
// violation only where it really evaluates the law: not in an untaken branch or outside `where`.
#include "model/table_ranges.h"

#include "abi/point_format.h"
#include "ir/analysis/probe.h"
#include "model/evaluation/evaluate.h"

#include <math.h>

enum { SAMPLE_COUNT = 2048, BOUNDARY_SAMPLE_COUNT = 512 };

// Relative to the table's range: a solution that ends exactly at a row has a rounding error there.
static constexpr double RANGE_TOLERANCE = 1e-3;

// `clamped` is min(max(argument, low), high).
static const Expr *make_checked_argument(Graph *graph, const Expr *clamped) {
    const Expr *argument = clamped->operands[0]->operands[0];
    double low = clamped->operands[0]->operands[1]->number, high = clamped->operands[1]->number;
    double margin = RANGE_TOLERANCE * (high - low);
    const Expr *above = expr_condition(graph, OP_LESS, expr_number(graph, high + margin), argument);
    const Expr *below = expr_condition(graph, OP_LESS, argument, expr_number(graph, low - margin));
    return expr_if(graph, expr_condition(graph, OP_OR, above, below), expr_number(graph, NAN),
                   clamped);
}

// The expression with every use of the law checked.
static const Expr *check_arguments(Arena *arena, Graph *graph, const Expr *expr,
                                   const TableLaw *law) {
    ExprList nodes = expr_nodes(arena, &expr, 1, true);
    const Expr **checked = ARENA_ARRAY(arena, const Expr *, nodes.count);
    int count = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op != OP_INTERVAL || node->array != law->knots)
            continue;
        checked[count] = make_checked_argument(graph, node->operands[0]);
        nodes.items[count++] = node->operands[0];
    }
    expr_replace(graph, &expr, 1, nodes.items, checked, count);
    return expr;
}

// Returns the first of `points` where the checked residual is NaN and the plain one is not.
static const double *find_violation(Model *model, Arena *arena, const Expr *const *roots,
                                    ProbePoints points) {
    double *values = ARENA_ARRAY(arena, double, 3 * points.count + 1);
    Diagnostics discarded = {0};
    bool evaluated =
        points.count > 0 && model_evaluate_preview(model, roots, 3, (size_t)points.count,
                                                   points.rows, values, &discarded);
    diagnostics_free(&discarded);
    for (int i = 0; evaluated && i < points.count; i++)
        if (isnan(values[3 * i]) && !isnan(values[3 * i + 1]) && values[3 * i + 2] != 0)
            return point_at(points, i);
    return nullptr;
}

static const double *check_term(Model *model, const Probe *probe, int index, const TableLaw *law) {
    const Term *term = &model->problem->info.terms[index];
    const TermExprs *exprs = &model->problem->terms[index];
    Graph *graph = model->problem->graph;
    const Expr *residual = expr_number(graph, 0);
    for (int k = 0; k < term->output_count; k++)
        residual =
            expr_add(graph, residual, expr_call(graph, FUNCTION_ABS, exprs->residuals[k], nullptr));
    const Expr *roots[] = {check_arguments(probe->arena, graph, residual, law), residual,
                           exprs->where ? exprs->where : expr_number(graph, 1)};
    if (roots[0] == residual || term->on_interface || term->table || term->weight == 0)
        return nullptr;
    const double *point =
        find_violation(model, probe->arena, roots, probe_points(probe, term->set, SAMPLE_COUNT));
    if (point || term->set->kind != SET_DOMAIN)
        return point;
    return find_violation(model, probe->arena, roots,
                          probe_points(probe, &(Set){.kind = SET_BOUNDARY}, BOUNDARY_SAMPLE_COUNT));
}

void model_check_table_ranges(Model *model, Diagnostics *diagnostics) {
    const Problem *problem = model->problem;
    Summary *summary = &model->run.summary;
    Arena arena = {0};
    const Probe *probe = probe_create(&arena, problem);
    for (const TableLaw *law = problem->table_laws;
         law < problem->table_laws + problem->table_law_count; law++) {
        const double *point = nullptr;
        for (int t = 0; t < problem->info.term_count && !point; t++)
            point = check_term(model, probe, t, law);
        if (!point)
            continue;
        report_warning(diagnostics, law->span,
                       "the argument leaves the range [%g, %g] of %s at %s, where the law is held "
                       "constant; extend the table",
                       law->knots->values[0], law->knots->values[law->knots->count - 1], law->name,
                       domain_format_point(&arena, probe->domain, point, ~(AxisMask)0));
        if (summary->status == SOLVE_CONVERGED) {
            summary->status = SOLVE_NOT_CONVERGED;
            summary->stopped = "the solution leaves the range of a table";
        }
    }
    arena_free(&arena);
}
