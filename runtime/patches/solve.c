#include "runtime/patches/solve.h"

#include "abi/point_format.h"
#include "runtime/patches/export.h"
#include "runtime/patches/solver.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

// Without a tolerance from the user, a run has converged below this estimate.
static constexpr double MAX_CONVERGED_ERROR = 5e-3;

// Under `ansatz = auto`, the network gets the rest of the time limit if there is no progress by
// then.
static constexpr double DEADLINE_FRACTION = 0.4;

// The part of the machine's memory that a solve may plan to use.
static constexpr double MEMORY_FRACTION = 0.4;

static const char *format_location(const PatchSolver *solver, const double *location) {
    const Domain *domain = &solver->problem->info->domain;
    return domain_format_point(solver->context->arena, domain, location,
                               first_axes(domain->axis_count));
}

// The two terms with the largest weighted residuals.
static void find_worst_terms(const PatchSolver *solver, int worst[2]) {
    const TermMisfit *terms = solver->best.terms;
    worst[0] = worst[1] = -1;
    for (int rank = 0; rank < 2; rank++)
        for (int i = 0; i < solver->problem->info->term_count; i++)
            if (i != worst[0] && terms[i].measure > 0 &&
                (worst[rank] < 0 || terms[i].misfit / terms[i].measure >
                                        terms[worst[rank]].misfit / terms[worst[rank]].measure))
                worst[rank] = i;
}

static void report_inconsistency(const PatchSolver *solver) {
    const Term *terms = solver->problem->info->terms;
    const ViolatedCondition *found = &solver->best.contradiction;
    int worst[] = {found->condition, found->equation};
    if (found->condition < 0 || worst[0] == worst[1])
        find_worst_terms(solver, worst);
    const char *location = format_location(
        solver, found->condition < 0 ? solver->best.terms[worst[0]].location : found->location);
    if (worst[1] < 0)
        report_warning(solver->context->diagnostics, terms[worst[0]].span,
                       "the problem is inconsistent: no refinement satisfies term '%s' near %s",
                       terms[worst[0]].label, location);
    else
        report_warning(
            solver->context->diagnostics, terms[worst[0]].span,
            "the problem is inconsistent: terms '%s' and '%s' contradict each other near %s",
            terms[worst[0]].label, terms[worst[1]].label, location);
}

static void report_failure(const PatchSolver *solver, PatchStatus status, double threshold) {
    const ProblemInfo *info = solver->problem->info;
    Diagnostics *diagnostics = solver->context->diagnostics;
    const char *location = format_location(solver, solver->best.location);
    int worst[2];
    find_worst_terms(solver, worst);
    Span span = worst[0] < 0 ? (Span){0} : info->terms[worst[0]].span;
    if (status == PATCHES_NOT_UNIQUE)
        report_warning(
            diagnostics, (Span){0},
            "the solution is not unique: %s can change near %s with almost no change in "
            "the residuals; a condition is missing, or the problem is ill-posed or resonant",
            info->fields[solver->best.field].name, location);
    else if (status == PATCHES_INCONSISTENT)
        report_inconsistency(solver);
    else if (status == PATCHES_NEWTON_FAILED && isinf(solver->best.error))
        report_warning(
            diagnostics, span,
            "no solution was found: Newton's method did not converge, with pseudo-time or "
            "with rising loads; there may be none, or it may need a `guess`");
    else if (status == PATCHES_WINDOW_UNDERFLOW)
        report_warning(diagnostics, span,
                       "no solution was found beyond %s, as at a blow-up or a shock", location);
    else if (solver->best.bound_excess > solver->best.error)
        report_warning(diagnostics, (Span){0},
                       "the solution of the equations passes the bounds of a field, by %.1e of its "
                       "standard deviation",
                       solver->best.bound_excess);
    else if (isinf(solver->best.error))
        report_warning(diagnostics, span,
                       "the solve ended before it had an error estimate; the solution is "
                       "under-resolved near %s",
                       location);
    else if (worst[0] >= 0)
        report_warning(diagnostics, span,
                       "estimated relative error %.1e exceeds tolerance %.1e; the solution is "
                       "under-resolved near %s, and term '%s' has the largest weighted residual",
                       solver->best.error, threshold, location, info->terms[worst[0]].label);
}

static Termination get_termination(const PatchSolver *solver, PatchStatus status) {
    static const TerminationReason reasons[] = {
        [PATCHES_REACHED_TARGET] = TERMINATION_TOLERANCE,
        [PATCHES_STAGNATED] = TERMINATION_REFINEMENT_STAGNATED,
        [PATCHES_OUT_OF_MEMORY] = TERMINATION_MEMORY_LIMIT,
        [PATCHES_HALTED] = TERMINATION_TIME_LIMIT,
        [PATCHES_ABANDONED] = TERMINATION_REFINEMENT_STAGNATED,
        [PATCHES_NEWTON_FAILED] = TERMINATION_NO_SOLUTION,
        [PATCHES_NOT_UNIQUE] = TERMINATION_NOT_UNIQUE,
        [PATCHES_INCONSISTENT] = TERMINATION_INCONSISTENT,
        [PATCHES_WINDOW_UNDERFLOW] = TERMINATION_WINDOW_UNDERFLOW};
    if (status == PATCHES_NEWTON_FAILED && isfinite(solver->best.error))
        status = PATCHES_STAGNATED; // it failed only on a finer tree
    return (Termination){reasons[status], solver->best.error,
                         fmax(solver->final_tolerance, solver_get_tolerance(solver))};
}

// A term that no cell took has been ignored, as when its set is thinner than rounding.
static const Term *find_ignored_term(const PatchSolver *solver) {
    const ProblemInfo *info = solver->problem->info;
    for (int i = 0; i < info->term_count; i++)
        if (info->terms[i].weight > 0 && !info->terms[i].on_interface &&
            solver->best.terms[i].point_count == 0)
            return &info->terms[i];
    return nullptr;
}

// Halts the solve if a term's residual is Inf or NaN in the result.
static void check_finite(PatchSolver *solver) {
    SolveContext *context = solver->context;
    const ProblemInfo *info = solver->problem->info;
    for (int i = 0; i < info->term_count && context->halt == HALT_NONE; i++) {
        if (isfinite(solver->best.terms[i].largest_misfit))
            continue;
        double *point = ARENA_ARRAY(context->arena, double, 2 * MAX_SOLUTION_AXES);
        memcpy(point, solver->best.terms[i].location, sizeof solver->best.terms[i].location);
        context->result.fault.term = i;
        context->result.fault.point = point;
        context->halt = HALT_NOT_FINITE;
    }
}

double solver_get_threshold(const PatchSolver *solver) {
    double tolerance = real_or(solver->context->settings->solve.tolerance, 0);
    return tolerance > 0 ? tolerance : MAX_CONVERGED_ERROR;
}

void solver_conclude(PatchSolver *solver, PatchStatus status) {
    SolveContext *context = solver->context;
    if (!solver->best.solution) {
        report_error(context->diagnostics, (Span){0}, "the patch solver has no result: %s",
                     termination_format(context->arena, get_termination(solver, status)));
        context->halt = HALT_FAILED;
        return;
    }
    const PatchProblem *problem = solver->problem;
    SolveResult *result = &context->result;
    double threshold = solver_get_threshold(solver);
    if (problem->is_underdetermined && solver->map->axis_count > 1 &&
        solver->best.error <= threshold)
        status = PATCHES_NOT_UNIQUE;
    bool may_miss_features =
        problem->info->small_features_incomplete && solver->best.error <= threshold;
    const Term *ignored = isfinite(solver->best.error) ? find_ignored_term(solver) : nullptr;
    bool is_refused = status == PATCHES_NOT_UNIQUE || status == PATCHES_INCONSISTENT;
    result->estimated_error = is_refused || ignored || may_miss_features
                                  ? fmax(solver->best.error, 1)
                                  : solver->best.error;
    result->status =
        result->estimated_error <= threshold && !is_refused ? SOLVE_CONVERGED : SOLVE_NOT_CONVERGED;
    result->termination = get_termination(solver, status);
    if (solver->best.sizes)
        result->field_sizes =
            ARENA_COPY(context->arena, double, solver->best.sizes, problem->info->field_count);
    Solution *solution = ARENA_NEW(context->arena, Solution);
    solution->patches = patches_join_windows(context->arena, &solver->best.solution, 1, 0,
                                             solver->best.solution->high[0]);
    solution->unknowns =
        ARENA_COPY(context->arena, double, problem->unknowns->values, problem->info->unknown_count);
    Variations variations = solver->best.variations;
    if (variations.count > 0) {
        Solution *lower = ARENA_COPY(context->arena, Solution, solution, 1);
        lower->patches =
            variations_add(context->arena, solution->patches, variations.items, &(double){1}, 1);
        result->error_modes =
            (ErrorModes){.lower_degree = lower, .error_ratio = variations.error_ratio};
    }
    double step_count = (double)context->steps;
    result->last = (Checkpoint){solution, ARENA_COPY(context->arena, double, &step_count, 1), 1};
    check_finite(solver);
    if (context->halt == HALT_NOT_FINITE)
        return;
    if (ignored && !is_refused)
        report_warning(context->diagnostics, ignored->span,
                       "term '%s' was not applied: no equation determines its fields on its set",
                       ignored->label);
    else if (may_miss_features && !is_refused)
        report_warning(context->diagnostics, (Span){0},
                       "the solution may be under-resolved: the terms have more narrow features "
                       "than the limit of %d that can be located",
                       MAX_SMALL_FEATURES);
    else if (result->status != SOLVE_CONVERGED && context->halt != HALT_INTERRUPTED)
        report_failure(solver, status, threshold);
    for (int i = 0; i < problem->info->field_count; i++)
        if (problem->fields[i].has_free_constant && result->status == SOLVE_CONVERGED)
            report_note(context->diagnostics, (Span){0}, "%s is determined up to a constant",
                        problem->info->fields[i].name);
}

// Higher orders need higher degrees. A march starts higher, since its errors add up.
static DegreeRange choose_degrees(const PatchProblem *problem) {
    static const DegreeRange ranges[MAX_PATCH_AXES] = {{12, 12, 14}, {6, 8, 14}, {4, 6, 10}};
    int axis_count = problem->info->domain.axis_count, increase = problem->max_order > 4 ? 4 : 0;
    DegreeRange degrees = ranges[axis_count - 1];
    degrees.min += axis_count == 1 ? increase : (problem->max_order - 1) / 2 * 2;
    degrees.first += increase + (axis_count == 2 && problem->march_axis >= 0 ? 2 : 0);
    degrees.max += increase;
    return degrees;
}

PatchSolver solver_create(Arena *scratch, SolveContext *context, const PatchProblem *problem) {
    const SolveRequest *request = context->request;
    const PatchSolution *checkpoint =
        request->resume ? request->resume->solution->patches : nullptr;
    const PatchSolution *start = request->start ? request->start->patches : checkpoint;
    if (checkpoint)
        context->steps = context->resumed_steps =
            (long)fmin(fmax(request->resume->state[0], 0), INT_MAX);
    context->last_progress.stage = "patches";
    context->result.chosen.solve.ansatz = (IntSetting){ANSATZ_PATCHES, true};
    return (PatchSolver){
        .context = context,
        .problem = problem,
        .map = regions_create(scratch, problem),
        .spaces = spaces_create(scratch, problem->info->domain.axis_count),
        .degrees = choose_degrees(problem),
        .first_guess = start && start->maps_bounds == problem->maps_bounds && !problem->is_linear
                           ? start
                           : nullptr,
        .checkpoint = checkpoint,
        .memory_limit =
            MEMORY_FRACTION * (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
        .deadline = int_or(context->settings->solve.ansatz, ANSATZ_AUTO) == ANSATZ_AUTO
                        ? DEADLINE_FRACTION * context->time_limit
                        : INFINITY,
        .work_factor = 2,
        .tolerance_factor = 1,
        .max_flops = INFINITY,
        .max_steps = INFINITY,
        .best = {.error = INFINITY, .contradiction.condition = -1}};
}

PatchStatus solver_run(PatchSolver *solver) {
    return solver->problem->march_axis >= 0 ? solver_run_march(solver) : solver_run_steady(solver);
}

SolveResult patches_solve(Arena *arena, const SolveRequest *request, const PatchProblem *problem,
                          Diagnostics *diagnostics) {
    SolveContext context;
    if (!context_start(&context, arena, request, DEFAULT_TIME_LIMIT, diagnostics))
        return context_finish(&context);
    Arena scratch = {0};
    PatchSolver solver = solver_create(&scratch, &context, problem);
    solver_conclude(&solver, solver_run(&solver));
    arena_free(&solver.best.arena);
    arena_free(&scratch);
    return context_finish(&context);
}
