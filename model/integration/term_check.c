#include "model/integration/term_check.h"

#include "geometry/sampler.h"
#include "model/evaluation/evaluate.h"
#include "model/integration/monitors.h"
#include "runtime/objective/policy_parameters.h"

#include <math.h>

static constexpr size_t POINT_COUNT = 16;
static constexpr double MAX_RESIDUAL_RATIO = 30; // of the adaptive residual to the solver's

// The residual of one component relative to its summands, or 0 if the solver has seen as much.
static double measure_component(Arena *arena, Model *model, int term_index, int component,
                                const double *points, size_t count) {
    const TermExprs *term = &model->problem->terms[term_index];
    Graph *graph = model->problem->graph;
    const Expr *residual = term->residuals[component], *one = expr_number(graph, 1);
    if (!(residual->contains & CONTAINS_INTEGRAL) || residual->op != OP_SUM)
        return 0;
    const Expr *exprs[] = {residual, expr_sum_magnitudes(graph, residual),
                           term->where ? term->where : one, term->weight ? term->weight : one};
    double *values = ARENA_ARRAY(arena, double, count *COUNT_OF(exprs));
    Diagnostics discarded = {0};
    bool evaluated =
        model_evaluate(model, exprs, COUNT_OF(exprs), count, points, values, &discarded);
    diagnostics_free(&discarded);
    double residual_norm = 0, magnitude_norm = 0;
    for (size_t i = 0; evaluated && i < count; i++, values += COUNT_OF(exprs)) {
        if (values[2] == 0 || !isfinite(values[1]))
            continue;
        double scale = sqrt(fabs(values[3]) / (double)count);
        residual_norm = hypot(residual_norm, scale * values[0]);
        magnitude_norm = hypot(magnitude_norm, scale * values[1]);
    }
    double solver_norm = sqrt(model->run.summary.terms[term_index].validation);
    return residual_norm > MAX_RESIDUAL_RATIO * solver_norm ? residual_norm / magnitude_norm : 0;
}

static double measure_term(Model *model, int index) {
    const ProblemInfo *info = &model->problem->info;
    const Term *term = &info->terms[index];
    uint32_t contains = 0;
    for (int k = 0; k < term->output_count; k++)
        contains |= model->problem->terms[index].residuals[k]->contains;
    if (!(contains & CONTAINS_INTEGRAL) || term->table || term->on_interface || term->weight == 0)
        return 0;
    Arena arena = {0};
    const Sampler *sampler = sampler_create(&arena, &info->domain, term->set);
    size_t count = term->free_axes ? POINT_COUNT : 1;
    double *points = ARENA_ARRAY(&arena, double, count *(size_t)domain_point_width(&info->domain)),
           error = 0;
    if (sampler)
        sampler_draw_points(sampler, SAMPLE_SOBOL, (Random){1}, count, points);
    for (int k = 0; sampler && k < term->output_count; k++)
        error = fmax(error, measure_component(&arena, model, index, k, points, count));
    arena_free(&arena);
    return error;
}

void model_check_term_integrals(Model *model, Diagnostics *diagnostics) {
    const ProblemInfo *info = &model->problem->info;
    Summary *summary = &model->run.summary;
    if (model->run.solution->patches)
        return; // its integrals were adaptive
    double tolerance = real_or(info->settings.solve.tolerance, 0);
    if (tolerance == 0 || summary->status == SOLVE_FINISHED)
        tolerance = DEFAULT_POLICY.converged_tolerance;
    for (int i = 0; summary->status != SOLVE_INTERRUPTED && i < info->term_count; i++) {
        double error = measure_term(model, i);
        if (error > summary->estimated_error)
            summary->estimated_error = error;
        if (error <= tolerance)
            continue;
        report_warning(diagnostics, info->terms[i].span,
                       "the fixed quadrature rule of term '%s' does not resolve its integrand: "
                       "with adaptive quadrature the "
                       "relative residual is %.1e; narrow the limits of the integral, or split it "
                       "at its peaks and jumps",
                       info->terms[i].label, error);
        if (summary->status == SOLVE_CONVERGED) {
            summary->status = SOLVE_NOT_CONVERGED;
            summary->stopped = "the quadrature error of a term exceeds the tolerance";
        }
    }
}
