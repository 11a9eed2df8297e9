#include "runtime/driver/time_marching.h"

static bool add_window(Search *search, Candidate *candidate, int previous, double from, double to) {
    const PolicyParameters *policy = search->context->policy;
    const KernelSet *kernels = context_get_kernels(search->context, candidate->request);
    if (!kernels)
        return false;
    WindowState state = {.window = {.low = fmin(from, to), .high = fmax(from, to)},
                         .previous = previous,
                         .warm_start = COLD_START};
    WindowState previous_state = previous >= 0 ? candidate->windows[previous] : state;
    state.warm_start.is_adaptive = previous_state.warm_start.is_adaptive;
    if (!kernels->state) {
        state.window.low = kernels->march_start;
        state.previous = -1;
    } else if (previous >= 0) {
        // The previous window's function, mapped onto this one, has the right frequencies.
        previous_state.window.scalings =
            ARENA_COPY(&search->arena, Affine, previous_state.window.scalings,
                       scaling_count(search->context->info));
        previous_state.window.scalings[kernels->march_axis] =
            (Affine){(from + to) / 2, fabs(to - from) / sqrt(12)};
    }
    TrainingBudget budget = {policy->window_steps, search->deadline, policy->error_per_residual,
                             false};
    if (!search_train_window(search, candidate, &state, previous >= 0 ? &previous_state : nullptr,
                             budget))
        return false;
    ARENA_PUSH(&search->arena, WindowState, candidate->windows, candidate->count) = state;
    return true;
}

// A nearly converged network that covers the whole history needs more parameters.
static void widen_history_network(const Search *search, Candidate *candidate) {
    const SolveContext *context = search->context;
    int *width = &candidate->request.architecture.width;
    if (!context_get_kernels(search->context, candidate->request)->state &&
        *width < 3 * search->first_width)
        *width = width_grow(context->policy, context->settings, *width);
}

// Adds windows from `start` to `to`, with step size control as in an ODE solver.
static bool march_to(Search *search, Candidate *candidate, double start, double to,
                     double deadline) {
    double from = start;
    const ProblemInfo *info = search->context->info;
    double length = (to - from) / 4;
    const PolicyParameters *policy = search->context->policy;
    double max_error = policy->window_error;
    double rejected_error = INFINITY;
    int null_space_count = 0;
    for (int previous = candidate->count > 0 ? 0 : -1; from != to;) {
        search->has_window_underflow |=
            fabs(length) < 1e-5 * fabs(from - start) + 1e-14 * fabs(to - start);
        bool is_last = !search_may_continue(search) || search->context->seconds > deadline ||
                       search->has_window_underflow;
        double end = is_last || fabs(to - from) < 1.3 * fabs(length) ? to : from + length;
        if (!add_window(search, candidate, previous, from, end) ||
            context_is_cancelled(search->context))
            return false;
        WindowState *state = &candidate->windows[candidate->count - 1];
        if (candidate_has_null_space(&(Candidate){.windows = state, .count = 1}, policy) &&
            ++null_space_count > 2)
            return false;
        candidate_compute_field_scales(info, candidate, search->guesses, search->field_scales);
        double error = window_get_error(info, state, search->field_scales);
        // If a shorter window did not help, only a larger network will.
        if (error > rejected_error / 2 && error < policy->restart_error)
            max_error = 2 * error;
        if (error > max_error && !is_last) {
            candidate->count--;
            if (error < policy->restart_error)
                widen_history_network(search, candidate);
            rejected_error = error;
            length = (end - from) / (error < policy->restart_error ? 2 : 3);
            continue;
        }
        rejected_error = INFINITY;
        length *= fmax(0.8, fmin(2, pow(error / max_error * 5, -0.15)));
        previous = candidate->count - 1;
        from = end;
    }
    return true;
}

void search_march_in_time(Search *search) {
    SolveContext *context = search->context;
    const PolicyParameters *policy = context->policy;
    Candidate candidate = {.request = search->best.request};
    const KernelSet *kernels = context_get_kernels(context, candidate.request);
    const Axis *axis = &context->info->domain.axes[kernels->march_axis];
    double start = kernels->march_start;
    double duration = 0.7 * (search->deadline - context->seconds);
    double forward_fraction = (axis->high - start) / (axis->high - axis->low);
    double start_time = context->seconds;
    search->has_marched = true;
    if (!march_to(search, &candidate, start, axis->high,
                  start_time + forward_fraction * duration) ||
        !march_to(search, &candidate, start, axis->low, start_time + duration))
        return;
    // If every window begins at the start, the last contains the others.
    if (!kernels->state)
        candidate = (Candidate){.request = candidate.request,
                                .windows = &candidate.windows[candidate.count - 1],
                                .count = 1};
    search_sum_errors(search, &candidate);
    // How errors grow from window to window is not known until a second pass.
    candidate.error =
        candidate.count > 1 ? fmax(candidate.error, policy->restart_error) : candidate.error;
    // A march that breaks down is still accurate in its early windows.
    if (candidate.count > 1 && search->best.error > 1 &&
        !candidate_has_null_space(&search->best, policy))
        search->best = candidate;
    search_submit(search, candidate);
}
