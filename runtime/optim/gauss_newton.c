#include "runtime/optim/gauss_newton.h"

#include "runtime/objective/device.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

static constexpr int MAX_TRIALS = 16;
static constexpr int MAX_CORRECTIONS = 32;
static constexpr double INITIAL_DAMPING = 1e-3;
static constexpr double TWO_PASS_DAMPING = 1e-16; // below it, the factorisation takes two passes
static constexpr double SUFFICIENT_GAIN_RATIO = 0.9;

// A setback is a correction that does not improve on the best iterate.
typedef struct {
    int correction_count, setback_count;
} CorrectionLimits;

static constexpr CorrectionLimits DEFAULT_LIMITS = {MAX_CORRECTIONS / 2, 0};
static constexpr CorrectionLimits HIGH_PRECISION_LIMITS = {MAX_CORRECTIONS, 2};

static ResidualEvaluator *get_evaluator(const GaussNewton *optimiser) {
    return optimiser->base.objective->evaluator;
}

static const BatchList *get_batches(const GaussNewton *optimiser) {
    return &optimiser->base.objective->batches;
}

// The sketch is drawn term by term, so it can have more rows than the batches.
static bool reserve_rows(GaussNewton *optimiser) {
    size_t count = size_max(get_batches(optimiser)->row_count,
                            optimiser->sketch ? optimiser->sketch->row_count : 1);
    if (count <= optimiser->row_capacity)
        return true;
    arena_free(&optimiser->arena);
    optimiser->row_capacity = 0;
    double **arrays[] = {&optimiser->residuals, &optimiser->row_scales,
                         &optimiser->sketch_row_scales, &optimiser->trial_residuals,
                         &optimiser->row_vector};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        *arrays[i] = ARENA_TRY_ARRAY(&optimiser->arena, double, count);
        if (!*arrays[i])
            return false;
    }
    optimiser->row_capacity = count;
    return true;
}

// The corrections of one trial. In the primal form its vectors are parameter steps. In the dual
// form they have a number for each row, and J^T turns them into steps.
typedef struct {
    GaussNewton *optimiser;
    int size, count;
    double damping;
    double *iterate;
    // For each correction: the right-hand side, its solution, and the iterate plus that solution.
    // linear_solver_solve_rows() gives the first in whitened form.
    double *right_sides, *corrections, *images;
    double products[MAX_CORRECTIONS][MAX_CORRECTIONS];
} AndersonState;

static double *get_vector(const AndersonState *state, double *vectors, int index) {
    return vectors + (size_t)index * (size_t)state->size;
}

static double dot(const AndersonState *state, const double *a, const double *b) {
    return cblas_ddot(state->size, a, 1, b, 1);
}

// The networks' weights decay, and so do the higher coefficients of unknown functions.
static double get_decay(const GaussNewton *optimiser, size_t parameter) {
    const ResidualEvaluator *evaluator = get_evaluator(optimiser);
    size_t first = evaluator->layout->first_unknown;
    return parameter < first || evaluator->info->unknowns[parameter - first].degree > 0
               ? optimiser->weight_decay
               : 0;
}

// Evaluates `residuals` and the losses, and returns the loss with the weight decay.
static double evaluate_loss(GaussNewton *optimiser, double *residuals) {
    const double *weights = get_evaluator(optimiser)->weights;
    evaluator_compute_residuals(get_evaluator(optimiser), get_batches(optimiser), residuals);
    optimiser->base.loss = objective_compute_losses(
        optimiser->base.objective, get_batches(optimiser), residuals, optimiser->losses);
    double penalty = 0;
    for (size_t i = 0;
         optimiser->weight_decay > 0 && i < get_evaluator(optimiser)->layout->trained_count; i++)
        penalty += get_decay(optimiser, i) * weights[i] * weights[i];
    return optimiser->base.loss + penalty;
}

// product = A^T row_vector, for the scaled Jacobian A at the start of the step.
static void apply_start_transpose(GaussNewton *optimiser, double *product) {
    for (size_t i = 0; i < get_batches(optimiser)->row_count; i++)
        optimiser->row_vector[i] *= optimiser->row_scales[i];
    evaluator_set_parameters(get_evaluator(optimiser), optimiser->start_parameters);
    evaluator_apply_transpose(get_evaluator(optimiser), get_batches(optimiser),
                              optimiser->row_vector, product);
}

static bool solves_from_rows(const GaussNewton *optimiser) {
    return optimiser->linear_solver->has_row_basis && !optimiser->sketch;
}

static void solve_correction(const AndersonState *state, const double *residuals,
                             double *right_side, double *correction) {
    GaussNewton *optimiser = state->optimiser;
    LinearSolver *solver = optimiser->linear_solver;
    size_t bytes = (size_t)state->size * sizeof(double);
    for (size_t i = 0; i < get_batches(optimiser)->row_count; i++)
        (solver->is_dual ? correction : optimiser->row_vector)[i] =
            -optimiser->row_scales[i] * residuals[i];
    if (solves_from_rows(optimiser))
        memset(correction, 0, bytes);
    else if (!solver->is_dual)
        apply_start_transpose(optimiser, correction);
    for (int i = 0; !solver->is_dual && optimiser->weight_decay > 0 && i < state->size; i++)
        correction[i] -= get_decay(optimiser, (size_t)i) * optimiser->start_parameters[i];
    cblas_daxpy(state->size, -state->damping - optimiser->weight_decay, state->iterate, 1,
                correction, 1);
    if (solves_from_rows(optimiser)) {
        linear_solver_solve_rows(solver, optimiser->row_vector, correction, right_side);
        return;
    }
    memcpy(right_side, correction, bytes);
    linear_solver_solve(solver, correction);
}

static void add_correction(AndersonState *state, const double *residuals) {
    const GaussNewton *optimiser = state->optimiser;
    int k = state->count++;
    double *right_side = get_vector(state, state->right_sides, k);
    double *correction = get_vector(state, state->corrections, k);
    double *image = get_vector(state, state->images, k);
    solve_correction(state, residuals, right_side, correction);
    memcpy(image, correction, (size_t)state->size * sizeof *image);
    cblas_daxpy(state->size, 1, state->iterate, 1, image, 1);
    for (int j = 0; j <= k; j++) {
        const double *other = get_vector(state, state->right_sides, j);
        double product = dot(state, solves_from_rows(optimiser) ? right_side : correction, other);
        state->products[j][k] = optimiser->linear_solver->is_dual
                                    ? dot(state, right_side, other) - state->damping * product
                                    : product;
    }
}

// Of the loss, by the linear model, for the uncorrected step.
static double predict_reduction(const AndersonState *state) {
    double damped = state->damping * dot(state, state->corrections, state->corrections);
    return state->optimiser->linear_solver->is_dual
               ? dot(state, state->right_sides, state->right_sides) - state->damping * damped
               : state->products[0][0] + damped;
}

// Sets the iterate to the affine combination of the images with the smallest right-hand side. The
// uncorrected step is left out once there is another, since it is much larger.
static bool mix_images(AndersonState *state) {
    int first = state->count > 1;
    int count = state->count - first;
    double matrix[MAX_CORRECTIONS][MAX_CORRECTIONS];
    double coefficients[MAX_CORRECTIONS];
    for (int j = 0; j < count; j++) {
        coefficients[j] = 1;
        for (int k = j; k < count; k++)
            matrix[j][k] = state->products[first + j][first + k] * (j == k ? 1 + 1e-8 : 1);
    }
    if (LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'L', count, 1, matrix[0], MAX_CORRECTIONS,
                           coefficients, count) != 0)
        return false;
    double sum = 0;
    for (int j = 0; j < count; j++)
        sum += coefficients[j];
    cblas_dgemv(CblasColMajor, CblasNoTrans, state->size, count, 1 / sum,
                get_vector(state, state->images, first), state->size, coefficients, 1, 0,
                state->iterate, 1);
    return true;
}

static double evaluate_iterate(const AndersonState *state) {
    GaussNewton *optimiser = state->optimiser;
    ResidualEvaluator *evaluator = get_evaluator(optimiser);
    size_t bytes = (size_t)state->size * sizeof(double);
    if (optimiser->linear_solver->is_dual) {
        memcpy(optimiser->row_vector, state->iterate, bytes);
        apply_start_transpose(optimiser, evaluator->weights);
    } else {
        memcpy(evaluator->weights, state->iterate, bytes);
    }
    cblas_daxpy((int)evaluator_get_parameter_count(evaluator), 1, optimiser->start_parameters, 1,
                evaluator->weights, 1);
    evaluator_commit_parameters(evaluator);
    return evaluate_loss(optimiser, optimiser->trial_residuals);
}

// Leaves the best iterate in best_parameters, and returns its gain ratio: the actual reduction of
// the loss over the predicted one.
static double try_step(GaussNewton *optimiser, double damping, double start_loss) {
    ResidualEvaluator *evaluator = get_evaluator(optimiser);
    size_t parameter_count = evaluator_get_parameter_count(evaluator);
    size_t size =
        optimiser->linear_solver->is_dual ? get_batches(optimiser)->row_count : parameter_count;
    double *vectors = optimiser->anderson_vectors;
    AndersonState state = {.optimiser = optimiser,
                           .size = (int)size,
                           .damping = damping,
                           .iterate = memset(vectors, 0, size * sizeof(double)),
                           .right_sides = vectors + size,
                           .corrections = vectors + size * (1 + MAX_CORRECTIONS),
                           .images = vectors + size * (1 + 2 * MAX_CORRECTIONS)};
    add_correction(&state, optimiser->residuals);
    double predicted = predict_reduction(&state);
    double best_ratio = -INFINITY;
    CorrectionLimits limits = optimiser->is_high_precision ? HIGH_PRECISION_LIMITS : DEFAULT_LIMITS;
    int setback_count = 0;
    for (; predicted > 0 && mix_images(&state);
         add_correction(&state, optimiser->trial_residuals)) {
        double ratio = (start_loss - evaluate_iterate(&state)) / predicted;
        if (ratio > best_ratio) {
            best_ratio = ratio;
            memcpy(optimiser->best_parameters, evaluator->weights,
                   parameter_count * sizeof(double));
        } else if (!isfinite(ratio) || ++setback_count > limits.setback_count) {
            break;
        }
        if (ratio > SUFFICIENT_GAIN_RATIO || state.count == limits.correction_count)
            break;
    }
    return best_ratio;
}

static bool assemble_system(GaussNewton *optimiser) {
    const Objective *objective = optimiser->base.objective;
    const BatchList *sketch = optimiser->sketch;
    objective_compute_row_scales(objective, &objective->batches, optimiser->residuals,
                                 optimiser->row_scales);
    LinearSystem system = {.batches = &objective->batches,
                           .row_scales = optimiser->row_scales,
                           .is_primal_required = sketch || optimiser->weight_decay > 0};
    if (sketch) {
        evaluator_compute_residuals(objective->evaluator, sketch, optimiser->trial_residuals);
        objective_compute_row_scales(objective, sketch, optimiser->trial_residuals,
                                     optimiser->sketch_row_scales);
        system.batches = sketch;
        system.row_scales = optimiser->sketch_row_scales;
    }
    system.is_two_pass =
        optimiser->is_high_precision && optimiser->damping < TWO_PASS_DAMPING &&
        system.batches->row_count >= evaluator_get_parameter_count(objective->evaluator);
    return linear_solver_assemble(optimiser->linear_solver, &system);
}

static void end_step_at(GaussNewton *optimiser, const double *parameters) {
    Objective *objective = optimiser->base.objective;
    evaluator_set_parameters(objective->evaluator, parameters);
    evaluate_loss(optimiser, optimiser->residuals);
    if (context_is_cancelled(objective->context))
        return;
    objective_publish_losses(objective, optimiser->losses);
    loss_weighting_update_from_losses(optimiser->weighting, objective, optimiser->losses);
}

// Long steps converge in fewer iterations here, so the damping falls even at a low gain ratio.
static double get_damping_factor(double gain_ratio) {
    if (gain_ratio > 0.5)
        return gain_ratio > SUFFICIENT_GAIN_RATIO ? 0.2 : 0.3;
    return gain_ratio > 0.1 ? 0.8 : 1.5;
}

static StepStatus take_step(Optimiser *base) {
    GaussNewton *optimiser = (GaussNewton *)base;
    SolveContext *context = base->objective->context;
    ResidualEvaluator *evaluator = get_evaluator(optimiser);
    LinearSolver *solver = optimiser->linear_solver;
    if (!context_check_memory(context, reserve_rows(optimiser)))
        return STEP_ABORTED;
    double start_loss = evaluate_loss(optimiser, optimiser->residuals);
    if (!context_check_memory(context, assemble_system(optimiser)))
        return STEP_ABORTED;
    if (!isfinite(start_loss) || !isfinite(solver->trace))
        return STEP_NOT_FINITE;

    memcpy(optimiser->start_parameters, evaluator->weights,
           evaluator_get_parameter_count(evaluator) * sizeof(double));
    double min_damping = solver->is_two_pass ? MIN_TWO_PASS_DAMPING : MIN_ONE_PASS_DAMPING;
    double damping = fmax(optimiser->damping, min_damping);
    for (int trial = 0; trial < MAX_TRIALS && start_loss > 0 && !context_is_cancelled(context);
         trial++) {
        double gain_ratio =
            linear_solver_factor(solver, damping * solver->trace + optimiser->weight_decay)
                ? try_step(optimiser, damping * solver->trace, start_loss)
                : -1;
        if (gain_ratio > 0) {
            optimiser->damping = fmax(damping * get_damping_factor(gain_ratio), min_damping);
            end_step_at(optimiser, optimiser->best_parameters);
            return STEP_ACCEPTED;
        }
        damping *= trial < 2 ? 4 : 20;
    }
    end_step_at(optimiser, optimiser->start_parameters);
    return STEP_STALLED;
}

static const OptimiserOps GAUSS_NEWTON_OPS = {"gauss_newton", take_step};

bool gauss_newton_open(GaussNewton *optimiser, Objective *objective, LossWeighting *weighting,
                       double damping) {
    Arena *arena = &objective->arena;
    size_t count = evaluator_get_parameter_count(objective->evaluator);
    *optimiser = (GaussNewton){
        .base = {&GAUSS_NEWTON_OPS, objective, INFINITY, TERMINATION_STEP_REJECTED},
        .weighting = weighting,
        .linear_solver =
            device_get_linear_solver_ops(objective->evaluator)->create(objective->evaluator),
        .damping = damping > 0 ? damping : INITIAL_DAMPING,
        .losses = ARENA_ARRAY(arena, double, objective->batches.count),
        .start_parameters = ARENA_ARRAY(arena, double, count),
        .best_parameters = ARENA_ARRAY(arena, double, count),
        .anderson_vectors = ARENA_TRY_ARRAY(arena, double, (3 * MAX_CORRECTIONS + 1) * count)};
    return context_check_memory(objective->context,
                                optimiser->linear_solver && optimiser->anderson_vectors);
}

void gauss_newton_close(GaussNewton *optimiser) {
    linear_solver_destroy(optimiser->linear_solver);
    arena_free(&optimiser->arena);
}
