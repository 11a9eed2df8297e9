#include "runtime/optim/lbfgs.h"

#include <cblas.h>
#include <string.h>

static constexpr int MAX_PAIRS = 64;
static constexpr int MIN_PAIRS = 8;
static constexpr double MAX_HISTORY_VALUES = 0x1p21;
static constexpr int MAX_TRIALS = 25;
static constexpr double SUFFICIENT_DECREASE = 1e-4;
static constexpr double CURVATURE = 0.9;

typedef struct {
    Optimiser base; // its loss is NaN before the first step
    int size;       // of a vector
    int capacity, count, newest;
    double *steps, *gradient_changes; // a vector of each for every pair
    double curvatures[MAX_PAIRS];
    double *start, *gradient, *direction, *trial_gradient, *losses;
} Lbfgs;

static double dot(const Lbfgs *lbfgs, const double *a, const double *b) {
    return cblas_ddot(lbfgs->size, a, 1, b, 1);
}

static double *get_pair_vector(const Lbfgs *lbfgs, double *vectors, int slot) {
    return vectors + (size_t)slot * (size_t)lbfgs->size;
}

static double evaluate_loss(Lbfgs *lbfgs, double *gradient) {
    Objective *objective = lbfgs->base.objective;
    bool is_finite = evaluator_compute_gradient(objective->evaluator, &objective->batches,
                                                objective->norm, lbfgs->losses);
    evaluator_read_gradient(objective->evaluator, gradient);
    double loss = 0;
    for (int i = 0; i < objective->batches.count; i++)
        loss += objective->batches.items[i].weight * lbfgs->losses[i];
    return is_finite ? loss : INFINITY;
}

// The two-loop recursion.
static void compute_direction(Lbfgs *lbfgs) {
    double *direction = lbfgs->direction;
    double alphas[MAX_PAIRS];
    for (int i = 0; i < lbfgs->size; i++)
        direction[i] = -lbfgs->gradient[i];
    for (int age = 0; age < lbfgs->count; age++) {
        int slot = (lbfgs->newest - age + lbfgs->capacity) % lbfgs->capacity;
        alphas[age] = dot(lbfgs, get_pair_vector(lbfgs, lbfgs->steps, slot), direction) /
                      lbfgs->curvatures[slot];
        cblas_daxpy(lbfgs->size, -alphas[age],
                    get_pair_vector(lbfgs, lbfgs->gradient_changes, slot), 1, direction, 1);
    }
    const double *gradient_change = get_pair_vector(lbfgs, lbfgs->gradient_changes, lbfgs->newest);
    double scale = lbfgs->count > 0 ? lbfgs->curvatures[lbfgs->newest] /
                                          dot(lbfgs, gradient_change, gradient_change)
                                    : 0.1 / sqrt(dot(lbfgs, direction, direction));
    cblas_dscal(lbfgs->size, scale, direction, 1);
    for (int age = lbfgs->count; age-- > 0;) {
        int slot = (lbfgs->newest - age + lbfgs->capacity) % lbfgs->capacity;
        double beta = dot(lbfgs, get_pair_vector(lbfgs, lbfgs->gradient_changes, slot), direction) /
                      lbfgs->curvatures[slot];
        cblas_daxpy(lbfgs->size, alphas[age] - beta, get_pair_vector(lbfgs, lbfgs->steps, slot), 1,
                    direction, 1);
    }
}

typedef struct {
    double length, loss, slope;
} Trial;

static Trial evaluate_step_length(Lbfgs *lbfgs, double length) {
    ResidualEvaluator *evaluator = lbfgs->base.objective->evaluator;
    for (int i = 0; i < lbfgs->size; i++)
        evaluator->weights[i] = lbfgs->start[i] + length * lbfgs->direction[i];
    evaluator_commit_parameters(evaluator);
    double loss = evaluate_loss(lbfgs, lbfgs->trial_gradient);
    return (Trial){length, loss, dot(lbfgs, lbfgs->trial_gradient, lbfgs->direction)};
}

// The minimum of the cubic through both trials, or the midpoint if that lies near an end.
static double interpolate_cubic(Trial a, Trial b) {
    double width = b.length - a.length;
    double d1 = a.slope + b.slope - 3 * (b.loss - a.loss) / width;
    double d2 = copysign(sqrt(d1 * d1 - a.slope * b.slope), width);
    double fraction = 1 - (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2);
    return a.length + width * (fraction > 0.05 && fraction < 0.95 ? fraction : 0.5);
}

// Leaves the weights and the trial gradient at the point that it returns.
static Trial search_line(Lbfgs *lbfgs) {
    const Trial origin = {0, lbfgs->base.loss, dot(lbfgs, lbfgs->gradient, lbfgs->direction)};
    Trial best = origin;
    Trial bracket_end = {.length = INFINITY};
    double length = 1;
    for (int i = 0; origin.slope < 0 && i < MAX_TRIALS; i++) {
        Trial trial = evaluate_step_length(lbfgs, length);
        if (!(trial.loss <= origin.loss + SUFFICIENT_DECREASE * length * origin.slope) ||
            trial.loss >= best.loss) {
            bracket_end = trial;
        } else if (fabs(trial.slope) <= -CURVATURE * origin.slope) {
            return trial;
        } else {
            if (trial.slope * (bracket_end.length - best.length) >= 0)
                bracket_end = best;
            best = trial;
        }
        length = isinf(bracket_end.length) ? 3 * length : interpolate_cubic(best, bracket_end);
    }
    return evaluate_step_length(lbfgs, best.length);
}

static void store_pair(Lbfgs *lbfgs, Trial trial) {
    double curvature = trial.length * (trial.slope - dot(lbfgs, lbfgs->gradient, lbfgs->direction));
    if (curvature > 0) {
        lbfgs->newest = (lbfgs->newest + 1) % lbfgs->capacity;
        lbfgs->count += lbfgs->count < lbfgs->capacity;
        lbfgs->curvatures[lbfgs->newest] = curvature;
        double *step = get_pair_vector(lbfgs, lbfgs->steps, lbfgs->newest);
        double *gradient_change = get_pair_vector(lbfgs, lbfgs->gradient_changes, lbfgs->newest);
        for (int i = 0; i < lbfgs->size; i++) {
            step[i] = trial.length * lbfgs->direction[i];
            gradient_change[i] = lbfgs->trial_gradient[i] - lbfgs->gradient[i];
        }
    }
    memcpy(lbfgs->gradient, lbfgs->trial_gradient, (size_t)lbfgs->size * sizeof(double));
    lbfgs->base.loss = trial.loss;
}

static StepStatus take_step(Optimiser *optimiser) {
    Lbfgs *lbfgs = (Lbfgs *)optimiser;
    if (isnan(lbfgs->base.loss))
        lbfgs->base.loss = evaluate_loss(lbfgs, lbfgs->gradient);
    if (isinf(lbfgs->base.loss))
        return STEP_NOT_FINITE;
    if (dot(lbfgs, lbfgs->gradient, lbfgs->gradient) == 0) {
        optimiser->stall_reason = TERMINATION_ZERO_GRADIENT;
        return STEP_STALLED;
    }
    memcpy(lbfgs->start, lbfgs->base.objective->evaluator->weights,
           (size_t)lbfgs->size * sizeof(double));
    for (;; lbfgs->count = 0) {
        compute_direction(lbfgs);
        Trial trial = search_line(lbfgs);
        if (context_is_cancelled(optimiser->objective->context)) {
            evaluator_set_parameters(optimiser->objective->evaluator, lbfgs->start);
            return STEP_ABORTED;
        }
        if (trial.length > 0) {
            store_pair(lbfgs, trial);
            objective_publish_losses(lbfgs->base.objective, lbfgs->losses);
            return STEP_ACCEPTED;
        }
        if (lbfgs->count == 0) {
            optimiser->stall_reason = TERMINATION_LINE_SEARCH_FAILED;
            return STEP_STALLED;
        }
    }
}

static const OptimiserOps LBFGS_OPS = {"lbfgs", take_step};

Optimiser *lbfgs_create(Arena *arena, Objective *objective) {
    size_t size = evaluator_get_parameter_count(objective->evaluator);
    size_t pair_count = (size_t)fmax(MIN_PAIRS, fmin(MAX_PAIRS, MAX_HISTORY_VALUES / (double)size));
    double *memory = ARENA_TRY_ARRAY(arena, double, (2 * pair_count + 4) * size);
    if (!memory)
        return nullptr;
    Lbfgs *lbfgs = ARENA_NEW(arena, Lbfgs);
    *lbfgs = (Lbfgs){.base = {.ops = &LBFGS_OPS, .objective = objective, .loss = NAN},
                     .size = (int)size,
                     .capacity = (int)pair_count,
                     .start = memory,
                     .gradient = memory + size,
                     .direction = memory + 2 * size,
                     .trial_gradient = memory + 3 * size,
                     .steps = memory + 4 * size,
                     .gradient_changes = memory + (4 + pair_count) * size,
                     .losses = ARENA_ARRAY(arena, double, objective->batches.count)};
    return &lbfgs->base;
}
