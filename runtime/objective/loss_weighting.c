#include "runtime/objective/loss_weighting.h"

static constexpr double KIND_LEARNING_RATE = 1e-3;
static constexpr double LOSS_AVERAGE_DECAY = 0.99;
static constexpr double GRADIENT_AVERAGE_DECAY = 0.9;

// A term with a loss of 0 would otherwise get an infinite weight.
static constexpr double MIN_RELATIVE_AVERAGE = 1e-8;

static bool is_trained(const LossWeighting *weighting) {
    return weighting->scheme == WEIGHTING_BOUNDED || weighting->scheme == WEIGHTING_UNCERTAINTY;
}

static double compute_variance(const LossWeighting *weighting, const KindParameter *kind) {
    return kind->s * kind->s + (weighting->scheme == WEIGHTING_BOUNDED ? 1 / weighting->bound : 0);
}

LossWeighting loss_weighting_create(Arena *arena, Weighting scheme, double bound, int batch_count) {
    LossWeighting weighting = {scheme, bound, nullptr, 0};
    weighting.state_count =
        (sizeof(WeightingState) + (size_t)batch_count * sizeof *weighting.state->terms) /
        sizeof(double);
    weighting.state = (WeightingState *)ARENA_ARRAY(arena, double, weighting.state_count);
    for (int kind = 0; kind < TERM_KIND_COUNT; kind++)
        weighting.state->kinds[kind].s = 1;
    for (int i = 0; i < batch_count; i++)
        weighting.state->terms[i].factor =
            is_trained(&weighting) ? 1 / compute_variance(&weighting, weighting.state->kinds) : 1;
    return weighting;
}

void loss_weighting_apply(const LossWeighting *weighting, Objective *objective) {
    for (int i = 0; i < objective->batches.count; i++)
        objective->batches.items[i].weight = objective->sources[i].term->weight *
                                             objective->batches.items[i].mean_weight *
                                             weighting->state->terms[i].factor;
}

// One Adam step on L / v + log v. The losses exclude the user's weights, which must not cancel.
static void train_kinds(LossWeighting *weighting, const Objective *objective,
                        const double *losses) {
    WeightingState *state = weighting->state;
    AdamStep step = adam_correct_bias(KIND_LEARNING_RATE, (long)++state->update_count);
    double sums[TERM_KIND_COUNT] = {0};
    for (int i = 0; i < objective->batches.count; i++)
        sums[objective->sources[i].term->kind] += losses[i];
    for (int index = 0; index < TERM_KIND_COUNT; index++) {
        KindParameter *kind = &state->kinds[index];
        double v = compute_variance(weighting, kind);
        double gradient = 2 * kind->s * (1 / v - sums[index] / (v * v));
        kind->s -= adam_update_moments(step, gradient, &kind->first_moment, &kind->second_moment);
    }
    for (int i = 0; i < objective->batches.count; i++)
        state->terms[i].factor =
            1 / compute_variance(weighting, &state->kinds[objective->sources[i].term->kind]);
}

// Returns the mean of the moving averages over the terms that have points.
static double update_moving_averages(WeightingState *state, const Objective *objective,
                                     const double *values, double decay) {
    decay = state->update_count++ == 0 ? 0 : decay;
    double sum = 0;
    int count = 0;
    for (int i = 0; i < objective->batches.count; i++) {
        state->terms[i].moving_average =
            decay * state->terms[i].moving_average + (1 - decay) * values[i];
        sum += state->terms[i].moving_average;
        count += objective->batches.items[i].count > 0;
    }
    return sum / count;
}

static void set_inverse_factors(WeightingState *state, const Objective *objective, double numerator,
                                double mean) {
    for (int i = 0; mean > 0 && i < objective->batches.count; i++)
        state->terms[i].factor =
            numerator / fmax(state->terms[i].moving_average, MIN_RELATIVE_AVERAGE * mean);
}

void loss_weighting_update_from_losses(LossWeighting *weighting, const Objective *objective,
                                       const double *losses) {
    if (is_trained(weighting))
        train_kinds(weighting, objective, losses);
    else if (weighting->scheme == WEIGHTING_MAGNITUDE)
        set_inverse_factors(
            weighting->state, objective, 1,
            update_moving_averages(weighting->state, objective, losses, LOSS_AVERAGE_DECAY));
}

void loss_weighting_update_from_gradients(LossWeighting *weighting, const Objective *objective,
                                          const double *norms) {
    double mean =
        update_moving_averages(weighting->state, objective, norms, GRADIENT_AVERAGE_DECAY);
    set_inverse_factors(weighting->state, objective, mean, mean);
}
