#include "runtime/driver/tangent_step.h"

#include "runtime/ansatz/weights.h"
#include "runtime/estimate/linearisation.h"

#include <cblas.h>
#include <float.h>

static constexpr uint64_t STREAM_TANGENT = 1U << 28U;
static constexpr int MAX_CHORD_ITERATIONS = 12;
static constexpr double MAX_STEP_NORM = 100;
static constexpr double DAMPING_GROWTH = 30;
// With the step's own damping, rounding errors would change the step at every chord iteration.
static constexpr double CHORD_DAMPING_FACTOR = 1e8;
static constexpr double AMPLITUDE_PER_STEP_NORM = 100;
static constexpr double MIN_AMPLITUDE = 10;
static constexpr double ROUNDING_ERROR_PER_AMPLITUDE = 4 * DBL_EPSILON;
static constexpr double ERROR_MARGIN = 2; // on the ratio of the residuals

typedef struct {
    Linearisation linearisation; // of the narrow network
    Objective *wide;
    double *step;
    double amplitude;
} TangentStep;

// The same points and weights, with the wide network's kernels.
static BatchList rebind_batches(const BatchList *batches, Objective *wide) {
    BatchList copy = *batches;
    copy.items = ARENA_COPY(&wide->arena, Batch, batches->items, batches->count);
    for (int b = 0; b < copy.count; b++)
        copy.items[b].kernel = wide->sources[b].kernels->residual;
    return copy;
}

// Returns the norm of the scaled residuals, which it leaves in `rows`.
static double scale_residuals(const Linearisation *linearisation, const double *residuals,
                              double *rows) {
    size_t count = linearisation->batches->row_count;
    for (size_t i = 0; i < count; i++)
        rows[i] = linearisation->row_scales[i] * residuals[i];
    return cblas_dnrm2((int)count, rows, 1);
}

// Raises the damping until the step is short enough. False if it never is.
static bool choose_step(TangentStep *tangent, const double *rows) {
    LinearSolver *solver = tangent->linearisation.solver;
    int count = (int)evaluator_get_parameter_count(solver->evaluator);
    double damping = tangent->linearisation.damping;
    do {
        linearisation_solve(&tangent->linearisation, rows, tangent->step);
        double norm = cblas_dnrm2(count, tangent->step, 1);
        tangent->amplitude = fmax(AMPLITUDE_PER_STEP_NORM * norm, MIN_AMPLITUDE);
        if (norm <= MAX_STEP_NORM)
            return linear_solver_factor(solver, CHORD_DAMPING_FACTOR * damping);
        damping *= DAMPING_GROWTH;
    } while (damping < solver->trace && linear_solver_factor(solver, damping));
    return false;
}

static void load_step(const TangentStep *tangent) {
    const ResidualEvaluator *narrow = tangent->linearisation.objective->evaluator;
    ResidualEvaluator *wide = tangent->wide->evaluator;
    weights_linearise(narrow->layout, narrow->weights, tangent->step, tangent->amplitude,
                      wide->layout, wide->weights);
    evaluator_commit_parameters(wide);
}

// The chord method removes the truncation error, and the nonlinearity of the equations. It leaves
// the wide network at the iterate with the smallest residual.
static bool solve_tangent_problem(TangentStep *tangent) {
    Linearisation *linearisation = &tangent->linearisation;
    Arena *arena = &linearisation->arena;
    int count = (int)evaluator_get_parameter_count(linearisation->objective->evaluator);
    BatchList batches = rebind_batches(linearisation->batches, tangent->wide);
    double *rows = ARENA_ARRAY(arena, double, batches.row_count);
    double *correction = ARENA_ARRAY(arena, double, count);
    tangent->step = ARENA_ARRAY(arena, double, count);
    scale_residuals(linearisation, linearisation->residuals, rows);
    if (!choose_step(tangent, rows))
        return false;
    double min_norm = INFINITY;
    for (int i = 0; i <= MAX_CHORD_ITERATIONS; i++) {
        load_step(tangent);
        evaluator_compute_residuals(tangent->wide->evaluator, &batches, rows);
        double norm = scale_residuals(linearisation, rows, rows);
        if (!(norm < min_norm)) {
            cblas_daxpy(count, -1, correction, 1, tangent->step, 1);
            load_step(tangent);
            break;
        }
        min_norm = norm;
        linearisation_solve(linearisation, rows, correction);
        cblas_daxpy(count, 1, correction, 1, tangent->step, 1);
    }
    return true;
}

// The new residual is rougher than the old one, so the error falls at least in proportion to it.
static Candidate record_result(Search *search, const TangentStep *tangent,
                               const AdaptiveTrainer *trainer) {
    const ProblemInfo *info = search->context->info;
    Objective *wide = tangent->wide;
    BatchList batches = rebind_batches(&trainer->validation_batches, wide);
    ValidationResidual validation = validation_copy(&search->arena, trainer->validation);
    validation_update(validation, &batches,
                      objective_compute_residuals(wide, &batches, &wide->arena));
    Candidate result = search->best;
    double ratio = ERROR_MARGIN * validation_compare(validation, trainer->validation) +
                   ROUNDING_ERROR_PER_AMPLITUDE * tangent->amplitude / result.error;
    if (!(ratio < 1) || context_is_cancelled(search->context))
        return (Candidate){};
    result.request.architecture = wide->evaluator->layout->architecture;
    result.error *= ratio;
    result.local_error *= ratio;
    WindowState *state = result.windows =
        ARENA_COPY(&search->arena, WindowState, result.windows, 1);
    window_store_network(state, wide, &search->arena);
    state->validation = validation;
    state->estimate.fields =
        ARENA_COPY(&search->arena, FieldEstimate, state->estimate.fields, info->field_count);
    for (int i = 0; i < info->field_count; i++)
        state->estimate.fields[i].error *= ratio;
    return result;
}

// The analyses of unknowns and of noise need a network that training produced.
static bool is_applicable(const Search *search, int wide_width) {
    const SolveContext *context = search->context;
    return search->best.count == 1 && context->info->unknown_count == 0 &&
           problem_get_max_table_rows(context->info) == 0 &&
           !context->request->kernels->has_fixed_architecture &&
           wide_width <= int_or(context->settings->network.width, MAX_NETWORK_WIDTH);
}

Candidate tangent_step_take(Search *search) {
    SolveContext *context = search->context;
    Candidate doubled = search->best;
    doubled.request.architecture.width *= 2;
    if (!is_applicable(search, doubled.request.architecture.width))
        return (Candidate){};
    const WindowState *state = search->best.windows;
    Random random = random_branch(state->random, STREAM_TANGENT);
    Objective *narrow = candidate_create_objective(context, &search->best, state, state, random);
    TangentStep tangent = {.wide =
                               candidate_create_objective(context, &doubled, state, state, random)};
    AdaptiveTrainer trainer = {};
    BatchList batches;
    Candidate result = {};
    if (narrow && tangent.wide &&
        trainer_open(&trainer, narrow, state->sampling, state->warm_start, random) &&
        error_estimate_draw_points(narrow, trainer.sampling, random, &narrow->arena, &batches) &&
        linearisation_open(&tangent.linearisation, narrow, &batches, true)) {
        if (state->warm_start.quadrature_level > 0)
            evaluator_set_quadrature_level(tangent.wide->evaluator,
                                           state->warm_start.quadrature_level);
        if (solve_tangent_problem(&tangent))
            result = record_result(search, &tangent, &trainer);
    }
    linearisation_close(&tangent.linearisation);
    trainer_close(&trainer);
    objective_free(tangent.wide);
    objective_free(narrow);
    context_poll_termination(context);
    return result;
}
