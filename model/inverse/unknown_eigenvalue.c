#include "model/inverse/unknown_eigenvalue.h"

#include "abi/patch_evaluation.h"
#include "model/evaluation/batch_evaluator.h"
#include "model/output_error.h"
#include "runtime/objective/policy_parameters.h"

#include <cblas.h>
#include <math.h>

enum { MODE_COUNT = 2, MAX_SECANT_STEPS = 60 };

// Eigenvalues are distinct if they differ by this many times their errors.
static constexpr double MIN_SEPARATION = 100;

// The first-order bound of the condition's error is about this many times too large.
static constexpr double BOUND_MARGIN = 10;

static bool is_linear_and_affine(Arena *arena, Graph *graph, const Expr *residual) {
    const Expr *eigenvalue = expr_symbol(graph, SYMBOL_UNKNOWN, 0);
    ExprList nodes = expr_nodes(arena, &residual, 1, false);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD &&
            (expr_sensitivity(graph, residual, nodes.items[i])->contains & CONTAINS_FIELD))
            return false;
    return !(residual->contains & CONTAINS_THRESHOLD) &&
           !expr_has_symbol(expr_derivative(graph, residual, eigenvalue), SYMBOL_UNKNOWN);
}

const Problem *unknown_eigenvalue_create_problem(Arena *arena, const Problem *problem,
                                                 const ProblemSplit *split) {
    const ProblemInfo *info = &problem->info;
    bool is_valid = split->normalisation && split->normalisation->output_count == 1 &&
                    info->unknown_count == 1 &&
                    info->domain.axis_count == info->domain.space_count &&
                    !problem_has_guess(problem) && !problem->well_posedness.is_underdetermined;
    for (int i = 0; i < info->field_count; i++)
        is_valid &= isinf(info->fields[i].low) && isinf(info->fields[i].high);
    Term *terms = ARENA_COPY(arena, Term, info->terms, info->term_count);
    for (int i = 0; i < info->term_count && is_valid; i++) {
        terms[i].weight = &info->terms[i] == split->normalisation ? 0 : terms[i].weight;
        for (int k = 0; k < terms[i].output_count && terms[i].weight > 0; k++)
            is_valid &= is_linear_and_affine(arena, problem->graph,
                                             problem->unweighted_terms[i].residuals[k]);
    }
    if (!is_valid)
        return nullptr;
    Unknown *unknowns = ARENA_ARRAY(arena, Unknown, 1 + MODE_COUNT);
    for (int i = 0; i <= MODE_COUNT; i++)
        unknowns[i] = (Unknown){.name = info->unknowns->name,
                                .guess = split->first_guess[0],
                                .low = -INFINITY,
                                .high = INFINITY};
    Problem *eigenproblem = ARENA_COPY(arena, Problem, problem, 1);
    eigenproblem->info.terms = terms;
    eigenproblem->info.unknowns = unknowns;
    eigenproblem->info.unknown_count = 1 + MODE_COUNT;
    eigenproblem->info.eigenproblem =
        (Eigenproblem){.mode_count = MODE_COUNT, .target = unknowns->guess};
    return eigenproblem;
}

// `factor` times one mode, which counts from 0.
static const PatchSolution *extract_mode(Arena *arena, const PatchSolution *modes, int mode,
                                         double factor) {
    PatchSolution *patches = ARENA_COPY(arena, PatchSolution, modes, 1);
    PatchCell *cells = ARENA_COPY(arena, PatchCell, modes->cells, modes->cell_count);
    double *values = ARENA_COPY(arena, double, modes->values, modes->value_count);
    patches->field_count /= MODE_COUNT;
    for (PatchCell *cell = cells; cell < cells + modes->cell_count; cell++) {
        size_t count = (size_t)patches->field_count * patch_cell_size(modes, cell);
        cell->offset += (size_t)mode * count;
        cblas_dscal((int)count, factor, values + cell->offset, 1);
    }
    patches->cells = cells;
    patches->values = values;
    return patches;
}

typedef struct {
    Model model;
    const PatchSolution *modes;
    int mode;
    const double *eigenvalue, *point;
    const Expr *residual;
} Normaliser;

static double evaluate_scaled(Normaliser *normaliser, const Expr *expr, double factor) {
    Arena scratch = {};
    Diagnostics ignored = {};
    Solution solution = {.patches =
                             extract_mode(&scratch, normaliser->modes, normaliser->mode, factor),
                         .unknowns = normaliser->eigenvalue};
    EvaluationContext context = {.model = &normaliser->model,
                                 .solution = &solution,
                                 .diagnostics = &ignored,
                                 .is_preview = expr != normaliser->residual};
    double value = NAN;
    batch_evaluate_points(&context, &expr, 1, 1, normaliser->point, &value);
    diagnostics_free(&ignored);
    arena_free(&scratch);
    return value;
}

// The condition is usually a power of the factor plus a constant, for which this iteration is exact
// in one step. `slope` gets the residual's derivative by the factor's logarithm. NaN if it fails.
static double find_factor(Normaliser *normaliser, double factor, double *slope) {
    double constant = evaluate_scaled(normaliser, normaliser->residual, 0);
    for (int step = 0; step < MAX_SECANT_STEPS && isfinite(factor); step++) {
        double ratio = 1 - evaluate_scaled(normaliser, normaliser->residual, factor) / constant;
        double power = log2(
            (1 - evaluate_scaled(normaliser, normaliser->residual, 2 * factor) / constant) / ratio);
        *slope = power * constant;
        factor = ratio == 0 ? 1e10 * factor : factor * pow(ratio, -1 / power);
        if (fabs(ratio - 1) < 1e-9)
            return factor;
    }
    return NAN;
}

bool unknown_eigenvalue_normalise(Arena *arena, const Problem *problem, const ProblemSplit *split,
                                  SolveResult *result) {
    const UnknownEstimate *found = result->unknowns + 1;
    const Unknown *unknown = problem->info.unknowns;
    int term = (int)(split->normalisation - problem->info.terms);
    int mode =
        fabs(found[1].value - split->first_guess[0]) < fabs(found[0].value - split->first_guess[0]);
    Normaliser normaliser = {
        .model = {.problem = ARENA_COPY(arena, Problem, problem, 1), .threads = 1},
        .modes = result->last.solution->patches,
        .mode = mode,
        .eigenvalue = &found[mode].value,
        .point = problem_get_fitted_rows(arena, problem, term).rows,
        .residual = problem->unweighted_terms[term].residuals[0]};
    if (!(fabs(found[1].value - found[0].value) >
          MIN_SEPARATION * (found[0].standard_error + found[1].standard_error)) ||
        found[mode].value < unknown->low || found[mode].value > unknown->high)
        return false;
    double slope = NAN, factor = find_factor(&normaliser, 1, &slope);
    factor = isnan(factor) ? find_factor(&normaliser, -1, &slope) : factor;
    if (isnan(factor))
        return false;
    Solution *solution = ARENA_NEW(arena, Solution);
    *solution = (Solution){.patches = extract_mode(arena, normaliser.modes, mode, factor),
                           .unknowns = normaliser.eigenvalue};
    // A condition at a node of the mode amplifies its error without limit.
    normaliser.model.run.solution = solution;
    Diagnostics ignored = {};
    const Expr *bound = output_build_error_bound(&normaliser.model, normaliser.residual,
                                                 result->estimated_error, 0, &ignored);
    diagnostics_free(&ignored);
    double error = fmax(result->estimated_error,
                        evaluate_scaled(&normaliser, bound, factor) / fabs(slope) / BOUND_MARGIN);
    double tolerance = real_or(problem->info.settings.solve.tolerance, 0);
    if (error > (tolerance > 0 ? tolerance : DEFAULT_POLICY.converged_tolerance))
        return false;
    result->estimated_error = error;
    result->last.solution = solution;
    result->error_modes = (ErrorModes){};
    result->unknowns =
        ARENA_COPY(arena, UnknownEstimate, (&(UnknownEstimate){found[mode].value, NAN, true}), 1);
    return true;
}
