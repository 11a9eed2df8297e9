#include "runtime/driver/high_precision.h"

#include "runtime/driver/tangent_step.h"

// Two solutions agree if they differ by less than this multiple of the larger estimated error.
static constexpr double MAX_DISTANCE_PER_ERROR = 10;

bool high_precision_applies(const Search *search, const Candidate *candidate) {
    return context_needs_two_pass(search->context) && candidate->count > 0 &&
           candidate->error < search->context->policy->high_precision_error &&
           search->well_posedness.is_conclusive;
}

// The loss is proportional to the squared error if both groups of terms have the same influence.
void high_precision_weight_conditions(const SolveContext *context, WindowState *state) {
    double bias = state->warm_start.condition_bias + 2 * log(state->estimate.condition_influence);
    if (isfinite(bias) && problem_get_max_table_rows(context->info) == 0)
        state->warm_start.condition_bias =
            fmin(fmax(bias, 0), log(context->policy->max_condition_weight));
}

void high_precision_try_tangent_step(Search *search) {
    if (!high_precision_applies(search, &search->best))
        return;
    Candidate result = tangent_step_take(search);
    if (result.count > 0 && (search->tangent.count == 0 || result.error < search->tangent.error))
        search->tangent = result;
    if (result.count > 0 && result.error <= search_get_tolerance(search))
        search->best = result;
}

static bool is_architecture_free(const SolveContext *context) {
    const Settings *settings = context->settings;
    return !context->request->kernels->has_fixed_architecture && !settings->network.kind.given &&
           !settings->network.depth.given && !settings->network.width.given &&
           !settings->network.activation.given && !settings->network.fourier.given;
}

// So small a network cannot show that a problem is ill-posed, or separate the noise of data.
static bool is_shallow_trial_due(const Search *search) {
    const SolveContext *context = search->context;
    return (context_needs_two_pass(context) ||
            context->info->domain.axis_count >= context->policy->min_shallow_axes) &&
           is_architecture_free(context) && problem_get_max_table_rows(context->info) == 0 &&
           search->well_posedness.is_conclusive && search->best.count == 1;
}

void high_precision_try_shallow_network(Search *search) {
    if (!is_shallow_trial_due(search))
        return;
    SolveContext *context = search->context;
    const PolicyParameters *policy = context->policy;
    Candidate *best = &search->best;
    KernelRequest request = best->request;
    request.architecture = policy->shallow_network;
    double seconds_per_flop = search->seconds_per_flop;
    Candidate shallow = search_train_new_network(search, request, policy->shallow_input_gain,
                                                 2 * policy->trial_steps);
    bool is_accurate =
        shallow.count > 0 && (shallow.error <= search_get_tolerance(search) ||
                              shallow.error * policy->min_shallow_improvement <= best->error);
    if (is_accurate && candidate_compute_distance(context, &shallow, best, search->field_scales) <
                           MAX_DISTANCE_PER_ERROR * best->error) {
        *best = shallow;
        return;
    }
    search->seconds_per_flop = seconds_per_flop;
    candidate_compute_field_scales(context->info, best, search->guesses, search->field_scales);
}
