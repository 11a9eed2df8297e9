#include "runtime/galerkin/stage_iteration.h"

#include "runtime/galerkin/field_norms.h"
#include "runtime/linalg/multifrontal.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    HISTORY_LENGTH = 6,
    MAX_CHORD_STEPS = 20,
    MAX_NEWTON_STEPS = 25,
    MAX_HALVINGS = 6,
    MAX_PSEUDO_TIME_STEPS = 60
};

// Below this size, corrections that stop falling are rounding error.
static constexpr double ROUNDING_LEVEL = 1e-6;

static constexpr double MAX_CHORD_CONTRACTION = 0.3;

static constexpr double FIRST_PSEUDO_TIME_RATE = 300;
static constexpr double PERTURBATION = 1e-3;

typedef struct {
    StageSystem *system;
    size_t count;
    double tolerance;
    double *values, *correction;
    double *weights; // of one stage's unknowns, in norms
    double norm;     // of the correction
} Iteration;

static double measure_vector(const Iteration *iteration, const double *vector) {
    size_t n = iteration->system->mesh->unknown_count;
    double sum = 0;
    for (size_t first = 0; first < iteration->count; first += n)
        for (size_t i = 0; i < n; i++)
            sum += iteration->weights[i] * vector[first + i] * iteration->weights[i] *
                   vector[first + i];
    return sqrt(sum);
}

// Each field is measured against its size in the corrected last stage.
static void update_weights(Iteration *iteration) {
    const StageSystem *system = iteration->system;
    const HybridMesh *mesh = system->mesh;
    size_t last = iteration->count - mesh->unknown_count;
    for (size_t i = 0; i < mesh->unknown_count; i++)
        iteration->weights[i] = iteration->values[last + i] + iteration->correction[last + i];
    FieldMoments moments[MAX_WEAK_FIELDS] = {};
    double sizes[MAX_WEAK_FIELDS];
    fields_add_moments((FieldModes){mesh, iteration->weights, 1}, 1, moments);
    fields_get_sizes(system, moments, sizes);
    for (int field = 0; field < mesh->field_count && system->pseudo_time_rate > 0; field++)
        sizes[field] = hypot(sizes[field], moments[field].mean); // it may grow uniformly
    memset(iteration->weights, 0, mesh->unknown_count * sizeof(double));
    for (int i = 0; i < mesh->cell_count; i++)
        for (int field = 0; field < mesh->field_count; field++) {
            const HybridCell *cell = mesh->cells[i];
            double weight = sqrt(fields_get_cell_weight(mesh, cell, field) / count_stages(system)) /
                            sizes[field];
            for (int k = 0; k < count_coefficients(mesh, cell, field); k++)
                iteration->weights[locate_coefficients(cell, field) + k] = weight;
        }
}

static StageStatus start_iteration(Iteration *iteration) {
    StageStatus status = stage_system_factor(iteration->system, iteration->values);
    if (status != STAGES_SUCCEEDED)
        return status;
    stage_system_compute_correction(iteration->system, iteration->values, iteration->correction);
    update_weights(iteration);
    iteration->norm = measure_vector(iteration, iteration->correction);
    return isfinite(iteration->norm) ? STAGES_SUCCEEDED : STAGES_DIVERGED;
}

// The last corrections and corrected values, for Anderson acceleration.
typedef struct {
    double *corrections[HISTORY_LENGTH], *results[HISTORY_LENGTH]; // the first are weighted
    double gram[HISTORY_LENGTH][HISTORY_LENGTH];
    int count;
} History;

// Moves to the affine combination of the results whose corrections sum to the least norm.
static void extrapolate_values(Iteration *iteration, History *history) {
    size_t count = iteration->count, n = iteration->system->mesh->unknown_count;
    int slot = history->count++ % HISTORY_LENGTH,
        used = history->count < HISTORY_LENGTH ? history->count : HISTORY_LENGTH;
    if (!history->results[slot]) {
        history->results[slot] = matrix_allocate(2 * count, false);
        history->corrections[slot] = history->results[slot] + count;
    }
    for (size_t first = 0; first < count; first += n)
        for (size_t i = first; i < first + n; i++) {
            history->results[slot][i] = iteration->values[i] += iteration->correction[i];
            history->corrections[slot][i] =
                iteration->weights[i - first] * iteration->correction[i];
        }
    double matrix[HISTORY_LENGTH][HISTORY_LENGTH], shares[HISTORY_LENGTH], total = 0;
    for (int k = 0; k < used; k++)
        history->gram[slot][k] = history->gram[k][slot] =
            cblas_ddot((int)count, history->corrections[slot], 1, history->corrections[k], 1);
    memcpy(matrix, history->gram, sizeof matrix);
    for (int k = 0; k < used; k++) {
        matrix[k][k] *= 1 + 1e-8;
        shares[k] = 1;
    }
    if (LAPACKE_dposv(LAPACK_COL_MAJOR, 'L', used, 1, matrix[0], HISTORY_LENGTH, shares,
                      HISTORY_LENGTH) != 0)
        return;
    for (int k = 0; k < used; k++)
        total += shares[k];
    for (int k = 0; k < used; k++)
        for (size_t i = 0; i < count && k != slot; i++)
            iteration->values[i] +=
                shares[k] / total * (history->results[k][i] - history->results[slot][i]);
}

// Iterates with fixed factors while that converges well.
static StageStatus iterate_chord(Iteration *iteration) {
    StageSystem *system = iteration->system;
    History history = {};
    StageStatus status = STAGES_DIVERGED;
    double contraction = system->mesh->form->has_constant_jacobian ? system->contraction : 1,
           first_norm = iteration->norm;
    for (int step = 0; step < MAX_CHORD_STEPS && isfinite(iteration->norm); step++) {
        double norm = iteration->norm;
        if (norm * fmin(10 * contraction, 1) <= iteration->tolerance ||
            (step > 0 && contraction > 0.7 && norm < ROUNDING_LEVEL)) {
            cblas_daxpy((int)iteration->count, 1, iteration->correction, 1, iteration->values, 1);
            status = STAGES_SUCCEEDED;
            break;
        }
        if (norm > 4 * first_norm * pow(0.6, step))
            break;
        if (thread_pool_poll_cancelled(system->mesh->pattern.pool, 0)) {
            status = STAGES_CANCELLED;
            break;
        }
        extrapolate_values(iteration, &history);
        stage_system_compute_correction(system, iteration->values, iteration->correction);
        iteration->norm = measure_vector(iteration, iteration->correction);
        contraction = iteration->norm / norm;
        system->contraction =
            step == 0 ? contraction : fmax(system->contraction, fmin(contraction, 1));
    }
    for (int k = 0; k < HISTORY_LENGTH; k++)
        free(history.results[k]);
    return status;
}

// One damped step, by Deuflhard's natural monotonicity test. Returns the contraction, which is 1
// after a damped step and NaN after a failure.
static double take_damped_step(Iteration *iteration) {
    double *trial = matrix_allocate(2 * iteration->count, false), *next = trial + iteration->count,
           contraction = NAN;
    for (int halvings = 0; halvings <= MAX_HALVINGS && isnan(contraction); halvings++) {
        double damping = ldexp(1, -halvings);
        for (size_t i = 0; i < iteration->count; i++)
            trial[i] = iteration->values[i] + damping * iteration->correction[i];
        stage_system_compute_correction(iteration->system, trial, next);
        double norm = measure_vector(iteration, next);
        if (!(norm <= (1 - damping / 4) * iteration->norm || norm < ROUNDING_LEVEL))
            continue;
        contraction = norm < ROUNDING_LEVEL ? 0 : norm / iteration->norm;
        contraction = halvings > 0 ? 1 : contraction;
        memcpy(iteration->values, trial, iteration->count * sizeof *trial);
        memcpy(iteration->correction, next, iteration->count * sizeof *trial);
        iteration->norm = norm;
    }
    free(trial);
    return contraction;
}

static StageStatus iterate_newton(Iteration *iteration) {
    for (int step = 0; step < MAX_NEWTON_STEPS; step++) {
        iteration->system->is_linearised = false;
        StageStatus status = start_iteration(iteration);
        if (status != STAGES_SUCCEEDED)
            return step > 0 && status == STAGES_UNSUPPORTED ? STAGES_DIVERGED : status;
        double contraction = take_damped_step(iteration);
        if (isnan(contraction))
            break;
        status = contraction < MAX_CHORD_CONTRACTION ? iterate_chord(iteration) : STAGES_DIVERGED;
        if (status != STAGES_DIVERGED)
            return status;
    }
    return STAGES_DIVERGED;
}

// Linearly implicit Euler steps in pseudo-time, each of which changes the fields by a moderate part
// of their sizes.
static StageStatus iterate_pseudo_time(Iteration *iteration, double first_rate) {
    StageSystem *system = iteration->system;
    StageStatus status = STAGES_SUCCEEDED;
    system->pseudo_time_rate = first_rate;
    for (int step = 0; step < MAX_PSEUDO_TIME_STEPS && system->pseudo_time_rate > 0.1; step++) {
        system->is_linearised = false;
        status = start_iteration(iteration);
        if (status != STAGES_SUCCEEDED)
            break;
        cblas_daxpy((int)iteration->count, 1, iteration->correction, 1, iteration->values, 1);
        system->pseudo_time_rate *= fmin(fmax(iteration->norm / 0.3, 0.5), 2);
    }
    system->pseudo_time_rate = 0;
    if (status == STAGES_UNSUPPORTED)
        return STAGES_DIVERGED;
    return status == STAGES_SUCCEEDED ? iterate_newton(iteration) : status;
}

static StageStatus iterate_once(Iteration *iteration) {
    StageStatus status = start_iteration(iteration);
    return status == STAGES_SUCCEEDED ? iterate_chord(iteration) : status;
}

StageStatus stages_solve(StageSystem *system, double *values, double tolerance) {
    size_t count = count_stage_unknowns(system);
    double *start = matrix_allocate(2 * count + system->mesh->unknown_count, false);
    Iteration iteration = {system, count, tolerance, values, start + count, start + 2 * count, 0};
    memcpy(start, values, count * sizeof *values);
    bool is_newton = !system->rule && !system->mesh->problem->is_linear,
         was_linearised = system->is_linearised;
    StageStatus status = is_newton ? iterate_newton(&iteration) : iterate_once(&iteration);
    if (status == STAGES_DIVERGED && !system->mesh->form->has_constant_jacobian) {
        bool keeps_values = !is_newton && iteration.norm < 0.1;
        if (!keeps_values)
            memcpy(values, start, count * sizeof *values);
        system->is_linearised = false;
        if (is_newton || keeps_values || was_linearised)
            status = is_newton ? iterate_pseudo_time(&iteration, FIRST_PSEUDO_TIME_RATE)
                               : iterate_once(&iteration);
    }
    free(start);
    return status;
}

StageStatus stages_leave_unstable_state(StageSystem *system, double *values, double growth_rate,
                                        double tolerance) {
    const HybridMesh *mesh = system->mesh;
    for (int k = 0; k < mesh->cell_count * mesh->field_count; k++) {
        double *mean =
            values + locate_coefficients(mesh->cells[k / mesh->field_count], k % mesh->field_count);
        *mean += PERTURBATION * (*mean == 0 ? 1 : fabs(*mean));
    }
    double *work = matrix_allocate(2 * mesh->unknown_count, false);
    Iteration iteration = {system, mesh->unknown_count,        tolerance, values,
                           work,   work + mesh->unknown_count, 0};
    StageStatus status = iterate_pseudo_time(&iteration, 4 * growth_rate);
    free(work);
    return status;
}
