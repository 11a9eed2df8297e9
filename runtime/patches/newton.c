#include "runtime/patches/newton.h"

#include "runtime/linalg/multifrontal.h"
#include "runtime/patches/cells.h"
#include "runtime/patches/norms.h"
#include "runtime/patches/rows.h"
#include "support/random.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RESCALES = 4, MAX_PSEUDO_TIME_STEPS = 100, MAX_HALVINGS = 9 };

// A cell keeps its Jacobian while its fields have changed by less than this, relative to their
// size.
static constexpr double DRIFT_LIMIT = 0.02;

// All Jacobians are renewed when a step is more than this fraction of the previous one.
static constexpr double MAX_CONTRACTION = 0.25;

// Fields that have shrunk by this factor, and still shrink, may be converging to 0.
static constexpr double VANISHING_RATIO = 1e-8;

// A first Jacobian with a smaller singular value counts as singular.
static constexpr double MIN_SINGULAR_VALUE = 1e-9;

double *discretisation_copy_state(Arena *arena, const Discretisation *discretisation) {
    size_t total = 0;
    for (int i = 0; i < discretisation->cell_count; i++)
        total += cell_count_coefficients(discretisation, discretisation->cells[i]);
    double *state = ARENA_ARRAY(arena, double, total), *next = state;
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        next = mempcpy(next, cell->coefficients,
                       cell_count_coefficients(discretisation, cell) * sizeof *next);
    }
    return state;
}

void discretisation_swap_state(Discretisation *discretisation, double *state) {
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        cblas_dswap((int)cell_count_coefficients(discretisation, cell), state, 1,
                    cell->coefficients, 1);
        state += cell_count_coefficients(discretisation, cell);
        cell_invalidate(cell);
    }
}

void discretisation_set_saved(Discretisation *discretisation, const double *state) {
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        memcpy(cell->saved, state, cell_count_coefficients(discretisation, cell) * sizeof *state);
        state += cell_count_coefficients(discretisation, cell);
    }
}

// Sets coefficients = saved + length * step. With a NULL step it saves them instead.
static void move_along(Discretisation *discretisation, const double *step, double length) {
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        memcpy(step ? cell->coefficients : cell->saved, step ? cell->saved : cell->coefficients,
               cell_count_coefficients(discretisation, cell) * sizeof(double));
        if (step && length != 0)
            cell_add_step(cell, discretisation->field_count, length,
                          step + cell->element.column_offset, cell->coefficients);
    }
}

// Returns the step, or NULL, and leaves the linearised residual. `norm` gets that before the step.
static double *compute_step(Arena *arena, Discretisation *discretisation, double tolerance,
                            bool has_residual, double *norm) {
    ElementSystem *system = &discretisation->system;
    for (int i = 0; i < discretisation->cell_count; i++)
        has_residual &= discretisation->cells[i]->element.jacobian != nullptr;
    if (!rows_linearise(discretisation))
        return nullptr;
    if (!has_residual)
        *norm = rows_compute_residual(discretisation, discretisation->residual);
    double *step = ARENA_ARRAY(arena, double, system->column_count);
    if (!isfinite(*norm))
        return nullptr;
    if (!element_system_minimise(system, tolerance, discretisation->residual, step) &&
        !system->uses_qr) {
        element_system_require_qr(system);
        return compute_step(arena, discretisation, tolerance, false, norm);
    }
    move_along(discretisation, nullptr, 0);
    return step;
}

static bool rescale(Discretisation *discretisation, const FieldNorms *norms) {
    bool is_rescaled =
        discretisation->rescale_count < MAX_RESCALES && norms_update_scales(discretisation, norms);
    discretisation->rescale_count += is_rescaled;
    return is_rescaled;
}

static bool solve_linear(Discretisation *discretisation, double tolerance) {
    Arena scratch = {0};
    double norm = 0;
    const double *step = compute_step(&scratch, discretisation, 1e-5, false, &norm);
    bool repeats = false;
    if (step) {
        move_along(discretisation, step, 1);
        const FieldNorms *norms = norms_measure_fields(&scratch, discretisation);
        norms_record_residual(discretisation, norms);
        repeats = tolerance == 0 && rescale(discretisation, norms);
    }
    arena_free(&scratch);
    return repeats ? solve_linear(discretisation, tolerance) : step != nullptr;
}

static void invalidate_drifted_cells(Discretisation *discretisation, const FieldNorms *norms,
                                     double limit) {
    double unit = norms_get_row_unit(discretisation, norms);
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        int size = cell->space->size;
        for (int field = 0; field < discretisation->field_count && cell->element.jacobian;
             field++) {
            double mean = 0, variance = 0, *change = cell->saved;
            for (int k = 0; k < size; k++)
                change[k] =
                    cell->coefficients[field * size + k] - cell->linearised[field * size + k];
            cell_compute_moments(cell, change, &mean, &variance);
            if (!(sqrt(variance + mean * mean) <=
                  limit * fmax(norms[field].size, unit * cell->fields[field].scale)))
                cell_invalidate(cell);
        }
    }
}

// Halves the step until the residual is at most `bound`. Returns its length, or 0.
static double search_line(Discretisation *discretisation, const double *step, double bound,
                          double *norm) {
    for (int halving = 0; halving <= MAX_HALVINGS; halving++) {
        double length = ldexp(1, -halving);
        move_along(discretisation, step, length);
        *norm = rows_compute_residual(discretisation, discretisation->residual);
        if (*norm <= bound)
            return length;
    }
    move_along(discretisation, step, 0);
    *norm = rows_compute_residual(discretisation, discretisation->residual);
    return 0;
}

// Returns the relative size of the full step, and updates `norms`.
static double measure_step(Arena *arena, Discretisation *discretisation, double length,
                           const FieldNorms **norms) {
    *norms = norms_measure_fields(arena, discretisation);
    norms_record_residual(discretisation, *norms);
    double size = norms_get_relative_change(discretisation, *norms,
                                            norms_measure_change(arena, discretisation));
    return length > 0 ? size / length : INFINITY;
}

static bool has_current_jacobian(const Discretisation *discretisation) {
    for (int i = 0; i < discretisation->cell_count; i++)
        if (discretisation->cells[i]->element.jacobian)
            return false;
    return true;
}

// Relative steps stay large on the way to the solution 0. Returns whether that solves the problem,
// and otherwise leaves the state as it was.
static bool adopt_zero_solution(Discretisation *discretisation) {
    Arena scratch = {0};
    move_along(discretisation, nullptr, 0);
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        memset(cell->coefficients, 0,
               cell_count_coefficients(discretisation, cell) * sizeof(double));
    }
    bool is_solution = rows_compute_residual(discretisation, discretisation->residual) == 0;
    if (is_solution) {
        norms_record_residual(discretisation, norms_measure_fields(&scratch, discretisation));
    } else {
        move_along(discretisation, &(double){0}, 0);
        rows_compute_residual(discretisation, discretisation->residual);
    }
    arena_free(&scratch);
    return is_solution;
}

bool newton_solve(Discretisation *discretisation, double tolerance, int max_steps) {
    if (discretisation->problem->is_linear)
        return solve_linear(discretisation, tolerance);
    Arena arena = {0};
    const FieldNorms *norms = norms_measure_fields(&arena, discretisation);
    double norm = 0, previous_size = INFINITY, drift_limit = DRIFT_LIMIT;
    double first_unit = norms_get_row_unit(discretisation, norms);
    bool converged = false;
    for (int iteration = 0; iteration < max_steps && !converged; iteration++) {
        invalidate_drifted_cells(discretisation, norms, drift_limit);
        bool is_fresh = has_current_jacobian(discretisation);
        Arena scratch = {0};
        const double *step = compute_step(&scratch, discretisation, 1e-3, iteration > 0, &norm);
        // Near the solution the residual stays at the discretisation error, and may rise a little.
        double length =
            step ? search_line(discretisation, step,
                               1.02 * norm + 1e-13 * norms_get_row_unit(discretisation, norms),
                               &norm)
                 : 0;
        arena_free(&scratch);
        if (!step)
            break;
        double size = measure_step(&arena, discretisation, length, &norms);
        double goal = tolerance > 0 ? tolerance : fmin(discretisation->indicator_norm, 1e-2);
        bool is_slow = size > MAX_CONTRACTION * previous_size;
        converged =
            size <= fmax(goal, 1e-13) || (is_slow && size < 1e-10) ||
            (is_slow && is_fresh && size < 1e-2 * fmin(discretisation->residual_norm, 1e-3)) ||
            (length == 0 && discretisation->residual_norm < 1e-9);
        if (size > 1 && norms_get_row_unit(discretisation, norms) < VANISHING_RATIO * first_unit &&
            adopt_zero_solution(discretisation)) {
            converged = true;
            break;
        }
        if (length == 0 && is_fresh)
            break;
        if (tolerance == 0 && length == 1 && rescale(discretisation, norms))
            converged = false;
        drift_limit = is_slow || length < 1 ? -1 : DRIFT_LIMIT;
        previous_size = size;
    }
    arena_free(&arena);
    return converged;
}

static double get_growth_rate(const Discretisation *discretisation) {
    double rate = 0;
    for (int i = 0; i < discretisation->cell_count; i++)
        rate = fmax(rate, discretisation->cells[i]->growth_rate);
    return rate;
}

bool newton_needs_pseudo_time(Discretisation *discretisation) {
    return rows_linearise(discretisation) &&
           (get_growth_rate(discretisation) > 1 ||
            (discretisation->system.uses_qr &&
             newton_find_singular_value(discretisation).value < MIN_SINGULAR_VALUE));
}

static void set_pseudo_time_rate(Discretisation *discretisation, double rate) {
    discretisation->pseudo_time_rate = rate;
    for (int i = 0; i < discretisation->cell_count; i++)
        cell_invalidate(discretisation->cells[i]);
}

// Pseudo-time would never leave an exact equilibrium, such as 0 for a population.
static void perturb_fields(Discretisation *discretisation) {
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        for (int field = 0; field < discretisation->field_count; field++)
            if (cell->fields[field].column >= 0)
                cell->coefficients[field * cell->space->size] += 1e-2 * cell->fields[field].scale;
    }
}

// Switched evolution relaxation. While the residual grows, the rate exceeds every growth rate, so
// that the steps follow an instability and do not cancel it.
void newton_follow_pseudo_time(Discretisation *discretisation) {
    constexpr int PERTURBED_STEPS = 10; // in which the stable modes of a perturbation decay
    int held_count = 0;
    double rate = fmax(2 * get_growth_rate(discretisation), 20);
    for (int iteration = 0; iteration < MAX_PSEUDO_TIME_STEPS && isfinite(rate); iteration++) {
        Arena scratch = {0};
        set_pseudo_time_rate(discretisation, rate);
        double before = 0, after = 0;
        const double *step = compute_step(&scratch, discretisation, 1e-3, false, &before);
        if (iteration == 0 && before == 0 && get_growth_rate(discretisation) > 1) {
            arena_free(&scratch);
            perturb_fields(discretisation);
            held_count = PERTURBED_STEPS;
            continue;
        }
        double length = step ? search_line(discretisation, step, 3 * before, &after) : 0;
        const FieldNorms *norms = nullptr;
        double size = step ? measure_step(&scratch, discretisation, length, &norms) : 0;
        arena_free(&scratch);
        double growth_rate = get_growth_rate(discretisation);
        if (size < (rate > 20 + growth_rate ? 1e-4 : 1e-2) || rate < 1e-8 ||
            (rate < 1e-2 && size < 0.3))
            break;
        rate *= length < 1 ? 4 : fmin(fmax(0.5 * after / before, 0.1), 1.5);
        if (after > 0.95 * before || iteration < held_count)
            rate = fmax(rate, 1.5 * growth_rate);
    }
    set_pseudo_time_rate(discretisation, 0);
}

// Multiplies by the mass matrix, which is diagonal, and returns the norm that it gives the vector.
static double apply_mass(const Discretisation *discretisation, double *vector,
                         SingularValue *peak) {
    double total = 0, largest = 0;
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        for (int field = 0; field < discretisation->field_count; field++) {
            if (cell->fields[field].column < 0)
                continue;
            double *part = vector + cell->element.column_offset + cell->fields[field].column;
            double mass = cell->interior->measure / discretisation->volume /
                          pow(cell->fields[field].scale, 2);
            double square = mass * cblas_ddot(cell->rank, part, 1, part, 1);
            cblas_dscal(cell->rank, mass, part, 1);
            total += square;
            if (square > largest) {
                largest = square;
                *peak = (SingularValue){peak->value, cell, field};
            }
        }
    }
    return sqrt(total);
}

SingularValue newton_find_singular_value(Discretisation *discretisation) {
    const ElementSystem *system = &discretisation->system;
    SingularValue result = {.cell = discretisation->cells[0]};
    int n = (int)system->column_count, m = (int)element_system_count_rows(system);
    double *vector = matrix_allocate((size_t)n + (size_t)m, true), *image = vector + n;
    // The first vector is nearly the same function at any degree.
    for (int i = 0; i < discretisation->cell_count; i++)
        for (int field = 0; field < discretisation->field_count; field++) {
            const PatchElement *cell = discretisation->cells[i];
            Random random = {(uint64_t)i * (uint64_t)discretisation->field_count + (uint64_t)field};
            double sign = cell->transform ? copysign(1, cell->transform[0]) : 1;
            for (int k = 0; k < cell->rank && cell->fields[field].column >= 0; k++)
                vector[cell->element.column_offset + cell->fields[field].column + k] =
                    sign * cell->fields[field].scale * (random_uniform(&random) - 0.3) /
                    (1 + 10 * k);
        }
    double norm = apply_mass(discretisation, vector, &result);
    // One iteration shows a value that is far from singular well enough.
    for (int iteration = 0; iteration < 2 && result.value < 1e-2; iteration++) {
        cblas_dscal(n, 1 / norm, vector, 1);
        element_system_solve_normal(system, vector);
        element_system_apply(system, vector, image);
        norm = apply_mass(discretisation, vector, &result);
        result.value = cblas_dnrm2(m, image, 1) / norm;
    }
    free(vector);
    return result;
}
