#include "api/ansatz.h"

#include "api/inverse.h"
#include "api/varied.h"
#include "model/inverse/unknown_eigenvalue.h"
#include "model/outputs.h"
#include "runtime/driver/solve.h"
#include "runtime/galerkin/solve.h"
#include "runtime/patches/modes.h"
#include "runtime/patches/solve.h"
#include "support/clock.h"

#include <math.h>

// A leaf costs the cube of the field count, so `auto` leaves larger systems to the network. By the
// number of coordinates, from 1.
static const int MAX_AUTO_FIELDS[MAX_PATCH_AXES] = {64, 12, 0};

static bool selects_network(const Settings *settings) {
    return settings_have_stages(settings) ||
           int_or(settings->solve.device, DEVICE_AUTO) == DEVICE_CUDA ||
           settings->network.kind.given || settings->network.depth.given ||
           settings->network.width.given || settings->network.activation.given ||
           settings->network.fourier.given || settings->network.fourier_scale.given ||
           settings->sample.pde.given || settings->sample.bc.given || settings->sample.ic.given ||
           settings->sample.method.given || settings->sample.every.given ||
           settings->loss.norm.given || settings->loss.weighting.given;
}

// The solvers that have been tried, which share the time limit.
typedef struct {
    Arena *arena;
    SolveRequest request;
    AxisMask sampled_axes; // along which patches interpolate between separate solves
    bool may_map_bounds;
    const PatchProblem *patch_problem; // of the latest attempt on patches
    double start_time, time_limit;
    bool has_result;
    SolveResult result; // the best, with the steps and seconds of all
    Diagnostics messages;
    bool heeds_outputs; // a member of a family does not
    ProblemSplit split; // of an inverse problem
} Attempts;

static Attempts start_attempts(Arena *arena, SolveRequest request) {
    return (Attempts){.arena = arena,
                      .request = request,
                      .may_map_bounds = true,
                      .start_time = clock_seconds(),
                      .time_limit =
                          real_or(request.info->settings.solve.time_limit, DEFAULT_TIME_LIMIT),
                      .result.status = SOLVE_FAILED};
}

static SolveResult finish_attempts(Attempts *attempts, Diagnostics *diagnostics) {
    for (int i = 0; i < attempts->messages.count; i++)
        diagnostics_copy(diagnostics, &attempts->messages.items[i]);
    diagnostics_free(&attempts->messages);
    return attempts->result;
}

static double get_seconds_left(const Attempts *attempts) {
    return attempts->time_limit - (clock_seconds() - attempts->start_time);
}

static bool has_ansatz(const Attempts *attempts, const Solution *solution, Ansatz ansatz) {
    return ansatz == ANSATZ_PATCHES
               ? solution->patches && !solution->family == !attempts->sampled_axes
               : !solution->patches;
}

static SolveRequest create_request(const Attempts *attempts, Ansatz ansatz) {
    SolveRequest request = attempts->request;
    if (request.start && !has_ansatz(attempts, request.start, ansatz))
        request.start = nullptr;
    if (request.resume && !has_ansatz(attempts, request.resume->solution, ansatz))
        request.resume = nullptr;
    if (ansatz == ANSATZ_PATCHES)
        request.communicator = nullptr; // each rank solves alone
    if (attempts->has_result) {
        ProblemInfo *info = ARENA_COPY(attempts->arena, ProblemInfo, request.info, 1);
        info->settings.solve.time_limit = (RealSetting){get_seconds_left(attempts), true};
        request.info = info;
    }
    return request;
}

static bool has_solution(const SolveResult *result) {
    return result->status != SOLVE_FAILED && result->status != SOLVE_NOT_FINITE;
}

static void record_attempt(Attempts *attempts, SolveResult result, Ansatz ansatz,
                           Diagnostics messages) {
    const SolveResult earlier = attempts->result;
    // Without an estimate below 1 neither result is usable, and the first diagnosis stands.
    bool is_better =
        !attempts->has_result || !has_solution(&earlier) || result.status == SOLVE_CONVERGED ||
        result.status == SOLVE_INTERRUPTED || result.status == SOLVE_NOT_FINITE ||
        (has_solution(&result) && result.estimated_error < fmin(earlier.estimated_error, 0.1));
    diagnostics_free(is_better ? &attempts->messages : &messages);
    if (is_better) {
        attempts->result = result;
        attempts->messages = messages;
        attempts->result.chosen.solve.ansatz = (IntSetting){(int)ansatz, true};
        if (attempts->has_result)
            attempts->result.chosen.solve.time_limit =
                attempts->request.info->settings.solve.time_limit;
    }
    attempts->result.steps = earlier.steps + result.steps;
    attempts->result.seconds = earlier.seconds + result.seconds;
    attempts->result.flops = earlier.flops + result.flops;
    attempts->has_result = true;
}

// A diagnosis of the problem itself is final. A failure of the method is not.
static bool should_try_again(const Attempts *attempts) {
    const SolveResult *result = &attempts->result;
    TerminationReason reason = result->termination.reason;
    return !attempts->has_result ||
           (result->status != SOLVE_CONVERGED && result->status != SOLVE_INTERRUPTED &&
            reason != TERMINATION_NOT_UNIQUE && reason != TERMINATION_INCONSISTENT &&
            reason != TERMINATION_WINDOW_UNDERFLOW && !(result->estimated_error < 1e-8) &&
            !attempts->request.communicator &&
            get_seconds_left(attempts) > 0.1 * attempts->time_limit);
}

// Leaves no result if the Galerkin method does not apply.
static PatchLowering try_galerkin(Attempts *attempts, const Problem *problem, Jit *jit) {
    PatchLowering lowering = pointwise_lower_weak_form(attempts->arena, problem);
    if (!lowering.problem)
        return lowering;
    Diagnostics messages = {0};
    SolveResult result = {.status = SOLVE_FAILED};
    SolveRequest request = create_request(attempts, ANSATZ_PATCHES);
    if (attempts->heeds_outputs)
        request.outputs = output_monitor_create(attempts->arena, problem, request.threads);
    double start_time = clock_seconds();
    Communicator *ranks = attempts->request.communicator;
    request.communicator = ranks && ranks->sparse_solver ? ranks : nullptr;
    bool is_supported = true;
    attempts->patch_problem = lowering.problem;
    if (jit_compile_pointwise(jit, &lowering, &messages))
        result =
            galerkin_solve(attempts->arena, &request, lowering.problem, &is_supported, &messages);
    result.seconds = clock_seconds() - start_time;
    if (is_supported)
        record_attempt(attempts, result, ANSATZ_PATCHES, messages);
    else
        diagnostics_free(&messages);
    return (PatchLowering){.refusal = "its equations are not elliptic with one condition for each "
                                      "field on each part of the boundary"};
}

static SolveResult run_patches(const Attempts *attempts, const Problem *problem,
                               const PatchLowering *lowering, Jit *jit, Diagnostics *messages) {
    SolveResult result = {.status = SOLVE_FAILED};
    SolveRequest request = create_request(attempts, ANSATZ_PATCHES);
    if (attempts->heeds_outputs)
        request.outputs = output_monitor_create(attempts->arena, problem, request.threads);
    double start_time = clock_seconds();
    if (jit_compile_pointwise(jit, lowering, messages))
        result = attempts->split.forward
                     ? inverse_solve(attempts->arena, request, &attempts->split, lowering->problem,
                                     messages)
                     : patches_solve(attempts->arena, &request, lowering->problem, messages);
    result.seconds = clock_seconds() - start_time; // with the compilation, as for a network
    return result;
}

// Leaves no result unless it converges.
static void try_unknown_eigenvalue(Attempts *attempts, const Problem *problem, Jit *jit) {
    Arena *arena = attempts->arena;
    const Problem *eigenproblem =
        unknown_eigenvalue_create_problem(arena, problem, &attempts->split);
    PatchLowering lowering =
        eigenproblem ? pointwise_lower_problem(arena, eigenproblem, false) : (PatchLowering){};
    if (!lowering.problem)
        return;
    Diagnostics messages = {};
    SolveResult result = {.status = SOLVE_FAILED};
    SolveRequest request = {.info = &eigenproblem->info, .threads = attempts->request.threads};
    Observer *observer = attempts->request.observer;
    // A checkpoint of the modes would not fit the problem.
    typeof(observer->checkpoint) checkpoint = observer ? observer->checkpoint : nullptr;
    if (observer)
        observer->checkpoint = nullptr;
    request.observer = observer;
    if (jit_compile_pointwise(jit, &lowering, &messages))
        result = patches_solve_modes(arena, &request, lowering.problem, &messages);
    if (observer)
        observer->checkpoint = checkpoint;
    result.seconds = clock_seconds() - attempts->start_time;
    bool is_solved = (result.status == SOLVE_CONVERGED || result.status == SOLVE_INTERRUPTED) &&
                     unknown_eigenvalue_normalise(arena, problem, &attempts->split, &result);
    if (is_solved)
        record_attempt(attempts, result, ANSATZ_PATCHES, messages);
    else
        diagnostics_free(&messages);
}

// Mapped bounds cannot represent a field that reaches one, so plain polynomials come second.
static PatchLowering try_least_squares(Attempts *attempts, const Problem *problem, Jit *jit) {
    PatchLowering lowering = {};
    if (problem_is_inverse(problem)) {
        const SolveRequest *request = &attempts->request;
        attempts->split = problem_split(attempts->arena, problem);
        inverse_set_first_guess(&attempts->split, &problem->info,
                                request->resume ? request->resume->solution : request->start);
        if (!attempts->split.forward) {
            try_unknown_eigenvalue(attempts, problem, jit);
            return (PatchLowering){.refusal = attempts->split.refusal};
        }
        problem = attempts->split.forward;
    }
    for (bool may_map_bounds = attempts->may_map_bounds; should_try_again(attempts);
         may_map_bounds = false) {
        lowering = pointwise_lower_problem(attempts->arena, problem, may_map_bounds);
        if (!lowering.problem)
            break;
        attempts->patch_problem = lowering.problem;
        Diagnostics messages = {0};
        SolveResult result = run_patches(attempts, problem, &lowering, jit, &messages);
        record_attempt(attempts, result, ANSATZ_PATCHES, messages);
        if (!lowering.problem->maps_bounds)
            break;
    }
    return lowering;
}

static PatchFunction solve_member_on_patches;

// All members of a family map their bounds, or else none.
static PatchLowering try_family(Attempts *attempts, const Problem *problem, const Jit *jit) {
    VariedProblem varied = {problem, attempts->sampled_axes, jit, solve_member_on_patches, true};
    for (;; varied.may_map_bounds = false) {
        Diagnostics messages = {0};
        SolveRequest request = create_request(attempts, ANSATZ_PATCHES);
        PatchAttempt attempt = varied_solve(attempts->arena, varied, &request, &messages);
        if (attempt.lowering.problem)
            record_attempt(attempts, attempt.result, ANSATZ_PATCHES, messages);
        else
            diagnostics_free(&messages);
        if (!attempt.lowering.problem || !attempt.lowering.problem->maps_bounds ||
            !should_try_again(attempts))
            return attempt.lowering;
    }
}

// From three coordinates on, least squares costs too much for `auto`.
static PatchLowering try_patches(Attempts *attempts, const Problem *problem, Jit *jit) {
    if (attempts->sampled_axes)
        return try_family(attempts, problem, jit);
    const ProblemInfo *info = &problem->info;
    int axis_count = info->domain.axis_count;
    PatchLowering lowering =
        axis_count >= MAX_PATCH_AXES && !problem_is_inverse(problem)
            ? try_galerkin(attempts, problem, jit)
            : (PatchLowering){.refusal = "it has unknowns or data, and more than 3 coordinates"};
    if (attempts->has_result || axis_count > MAX_PATCH_AXES ||
        (int_or(info->settings.solve.ansatz, ANSATZ_AUTO) == ANSATZ_AUTO &&
         info->field_count > MAX_AUTO_FIELDS[axis_count - 1]))
        return lowering;
    return try_least_squares(attempts, problem, jit);
}

static PatchAttempt solve_member_on_patches(Arena *arena, const Problem *problem, Jit *jit,
                                            const SolveRequest *request, bool may_map_bounds,
                                            Diagnostics *diagnostics) {
    Attempts attempts = start_attempts(arena, *request);
    attempts.may_map_bounds = may_map_bounds;
    PatchLowering lowering = try_patches(&attempts, problem, jit);
    lowering.problem = attempts.has_result ? attempts.patch_problem : nullptr;
    return (PatchAttempt){lowering, finish_attempts(&attempts, diagnostics)};
}

static void solve_eigenproblem(Attempts *attempts, const Problem *problem, Jit *jit,
                               Diagnostics *diagnostics) {
    const Settings *settings = &problem->info.settings;
    Span span = problem->info.eigenproblem.span;
    if (selects_network(settings) ||
        int_or(settings->solve.ansatz, ANSATZ_AUTO) == ANSATZ_NETWORK) {
        report_error(diagnostics, span,
                     "an eigenproblem needs patches, but the settings select a network: remove "
                     "`ansatz = network`, the `train`, `network` and `sample` blocks, any method "
                     "preset, `loss.norm`, `loss.weighting` and `device = cuda`");
        return;
    }
    if (problem->info.domain.axis_count == MAX_PATCH_AXES)
        try_galerkin(attempts, problem, jit);
    if (attempts->has_result)
        return;
    PatchLowering lowering = pointwise_lower_problem(attempts->arena, problem, false);
    if (!lowering.problem) {
        report_error(diagnostics, lowering.span.source ? lowering.span : span,
                     "an eigenproblem needs patches, which cannot solve this one, because %s",
                     lowering.refusal);
        return;
    }
    Diagnostics messages = {0};
    SolveResult result = {.status = SOLVE_FAILED};
    SolveRequest request = create_request(attempts, ANSATZ_PATCHES);
    if (jit_compile_pointwise(jit, &lowering, &messages))
        result = patches_solve_modes(attempts->arena, &request, lowering.problem, &messages);
    result.seconds = clock_seconds() - attempts->start_time;
    record_attempt(attempts, result, ANSATZ_PATCHES, messages);
}

// The network has escaped a local minimum of the misfit, and patches fit more accurately from
// there.
static void refit_on_patches(Attempts *attempts, Jit *jit) {
    if (attempts->result.status != SOLVE_CONVERGED ||
        get_seconds_left(attempts) < 0.1 * attempts->time_limit)
        return;
    inverse_set_first_guess(&attempts->split, attempts->request.info,
                            attempts->result.last.solution);
    PatchLowering lowering =
        pointwise_lower_problem(attempts->arena, attempts->split.forward, false);
    Diagnostics messages = {};
    SolveResult result =
        lowering.problem ? run_patches(attempts, attempts->split.forward, &lowering, jit, &messages)
                         : (SolveResult){.status = SOLVE_FAILED};
    if (result.status == SOLVE_CONVERGED)
        record_attempt(attempts, result, ANSATZ_PATCHES, messages);
    else
        diagnostics_free(&messages);
}

SolveResult ansatz_solve(Arena *arena, const Problem *problem, Jit *jit, SolveRequest request,
                         Diagnostics *diagnostics) {
    const Settings *settings = &problem->info.settings;
    Ansatz ansatz = (Ansatz)int_or(settings->solve.ansatz, ANSATZ_AUTO);
    Attempts attempts = start_attempts(arena, request);
    attempts.sampled_axes = problem_is_inverse(problem) ? 0 : varied_choose_sampled_axes(problem);
    attempts.heeds_outputs = true;
    if (problem->info.eigenproblem.mode_count > 0) {
        solve_eigenproblem(&attempts, problem, jit, diagnostics);
    } else if (ansatz == ANSATZ_PATCHES && selects_network(settings)) {
        report_error(
            diagnostics, (Span){0},
            "`ansatz = patches` conflicts with the settings of a network: remove the `train`, "
            "`network` and `sample` blocks, any method preset, `loss.norm`, `loss.weighting` and "
            "`device = cuda`");
    } else if (ansatz == ANSATZ_PATCHES) {
        PatchLowering lowering = try_patches(&attempts, problem, jit);
        if (!attempts.has_result)
            report_error(diagnostics, lowering.span,
                         "patches cannot solve this problem, because %s; use `ansatz = network`",
                         lowering.refusal);
    } else {
        bool resumes_network = request.resume && !request.resume->solution->patches;
        if (ansatz == ANSATZ_AUTO && !selects_network(settings) && !resumes_network &&
            !(request.communicator && problem_is_inverse(problem)))
            try_patches(&attempts, problem, jit);
        if (should_try_again(&attempts)) {
            bool was_fitted = attempts.split.forward && has_solution(&attempts.result);
            Diagnostics messages = {0};
            request = create_request(&attempts, ANSATZ_NETWORK);
            SolveResult result = solve(arena, &request, &messages);
            record_attempt(&attempts, result, ANSATZ_NETWORK, messages);
            if (was_fitted)
                refit_on_patches(&attempts, jit);
        }
    }
    return finish_attempts(&attempts, diagnostics);
}
