#include "runtime/inverse/regression.h"

#include "runtime/linalg/covariance.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

// The prior's standard deviation of coefficient j is proportional to decay^-j. Its penalty on the
// first is tried at half decades about the norm of the function's columns.
static const double PRIOR_DECAYS[] = {1.1, 1.2, 1.35, 1.5, 1.8, 2.3, 3.5};
enum { DECAY_COUNT = COUNT_OF(PRIOR_DECAYS), STRENGTH_COUNT = 23 };
enum { PRIOR_COUNT = DECAY_COUNT * STRENGTH_COUNT };
static constexpr double MAX_STRENGTH = 10;

// The trust region shrinks by this factor with each degree of a function, so damped steps are
// smooth.
static constexpr double DAMPING_GROWTH = 2;

// Priors with a smaller posterior probability, relative to the best, are left out of the average.
static constexpr double MIN_PRIOR_WEIGHT = 1e-3;

// The noise counts as uneven if White's test exceeds this many standard deviations.
static constexpr double MAX_HETEROSCEDASTICITY = 3.5;

static double get_scale(const Regression *regression, int j) {
    int degree = regression->is_damped ? regression->unknowns[j].degree : 0;
    double norm = fmax(regression->column_norms[j], regression->column_norms[j - degree]) *
                  pow(DAMPING_GROWTH, degree);
    double scale = hypot(norm, regression->penalties[j]);
    return scale > 0 ? scale : 1;
}

// The triangle above the penalties' rows, with 2 count + 1 rows and the residual last. Column j is
// divided by get_scale(j).
static double *stack_rows(Arena *arena, const Regression *regression) {
    int n = regression->count, rows = 2 * n + 1;
    double *stacked = ARENA_ARRAY(arena, double, rows *(n + 1));
    for (int j = 0; j <= n; j++) {
        double factor = j < n ? 1 / get_scale(regression, j) : 1;
        cblas_daxpy(j + 1, factor, regression->triangle + j * (n + 1), 1, stacked + j * rows, 1);
        if (j == n)
            break;
        stacked[j * rows + n + 1 + j] = factor * regression->penalties[j];
        stacked[n * rows + n + 1 + j] = regression->penalties[j] * regression->values[j];
    }
    return stacked;
}

typedef struct {
    int count;
    double *values, *vectors; // the singular values, and the right singular vectors by rows
    double *projections;      // of the column after the decomposed ones
} Decomposition;

// Overwrites the first `count` columns of `matrix`, which has one more.
static Decomposition decompose(Arena *arena, double *matrix, int rows, int count) {
    Decomposition svd = {count, ARENA_ARRAY(arena, double, count),
                         ARENA_ARRAY(arena, double, count *count),
                         ARENA_ARRAY(arena, double, count)};
    if (count == 0)
        return svd;
    LAPACKE_dgesvd(LAPACK_COL_MAJOR, 'O', 'A', rows, count, matrix, rows, svd.values, nullptr, 1,
                   svd.vectors, count, ARENA_ARRAY(arena, double, count));
    cblas_dgemv(CblasColMajor, CblasTrans, rows, count, 1, matrix, rows, matrix + rows * count, 1,
                0, svd.projections, 1);
    return svd;
}

static Decomposition decompose_regression(Arena *arena, const Regression *regression) {
    return decompose(arena, stack_rows(arena, regression), 2 * regression->count + 1,
                     regression->count);
}

// Returns the scaled norm of the step.
static double compute_step(const Regression *regression, const Decomposition *svd, double damping,
                           double *step) {
    int n = svd->count;
    memset(step, 0, (size_t)n * sizeof *step);
    for (int k = 0; k < n && svd->values[k] > regression->rank_tolerance; k++)
        cblas_daxpy(n, -svd->projections[k] / (svd->values[k] + damping / svd->values[k]),
                    svd->vectors + k, n, step, 1);
    double norm = cblas_dnrm2(n, step, 1);
    for (int j = 0; j < n; j++)
        step[j] /= get_scale(regression, j);
    return norm;
}

// The inverse of the scaled normal matrix is L L^T, with this L by rows.
static double *factor_inverse(Arena *arena, const Regression *regression,
                              const Decomposition *svd) {
    int n = svd->count;
    double *factor = ARENA_ARRAY(arena, double, n *n);
    for (int j = 0; j < n; j++)
        for (int k = 0; k < n && svd->values[k] > regression->rank_tolerance; k++)
            factor[j * n + k] = svd->vectors[j * n + k] / svd->values[k] / get_scale(regression, j);
    return factor;
}

static bool starts_function(const Unknown *unknown) {
    return unknown->coefficient_count > 0 && unknown->degree == 0;
}

static void set_prior(const Regression *regression, int first, int prior) {
    int count = regression->unknowns[first].coefficient_count, strength = prior / DECAY_COUNT;
    double penalty = MAX_STRENGTH * pow(10, -0.5 * strength) *
                     cblas_dnrm2(count, regression->column_norms + first, 1);
    for (int j = 1; j < count; j++)
        regression->penalties[first + j] = penalty * pow(PRIOR_DECAYS[prior % DECAY_COUNT], j - 1);
}

// The logarithm of the marginal likelihood, up to a constant, with the noise level profiled out.
static double compute_evidence(const Regression *regression) {
    Arena scratch = {};
    int n = regression->count, rows = 2 * n + 1;
    double *stacked = stack_rows(&scratch, regression), degrees = (double)regression->row_count;
    for (int j = 0; j < n; j++)
        if (regression->penalties[j] == 0) {
            stacked[j * rows + n + 1 + j] = regression->rank_tolerance;
            degrees--;
        }
    LAPACKE_dgeqrf(LAPACK_COL_MAJOR, rows, n + 1, stacked, rows,
                   ARENA_ARRAY(&scratch, double, n + 1));
    double evidence =
        -fmax(degrees, 1) * log(hypot(stacked[n * rows + n], regression->min_residual));
    for (int j = 0; j < n; j++)
        evidence -=
            log(fabs(stacked[j * rows + j]) *
                (regression->penalties[j] > 0 ? get_scale(regression, j) / regression->penalties[j]
                                              : 1));
    arena_free(&scratch);
    return evidence;
}

// Leaves the best prior set, and writes the posterior probability of each relative to it.
static void compare_priors(const Regression *regression, int first, double *weights) {
    int best = 0;
    for (int prior = 0; prior < PRIOR_COUNT; prior++) {
        set_prior(regression, first, prior);
        weights[prior] = compute_evidence(regression);
        best = weights[prior] > weights[best] ? prior : best;
    }
    double largest = weights[best];
    for (int prior = 0; prior < PRIOR_COUNT; prior++)
        weights[prior] = prior == best ? 1 : exp(weights[prior] - largest);
    set_prior(regression, first, best);
}

void regression_prepare(Arena *arena, Regression *regression) {
    Arena scratch = {};
    int n = regression->count, m = (int)regression->row_count, function_count = 0;
    double *factors = ARENA_COPY(&scratch, double, regression->matrix, (size_t)m *(n + 1));
    LAPACKE_dgeqrf(LAPACK_COL_MAJOR, m, n + 1, factors, m, ARENA_ARRAY(&scratch, double, n + 1));
    regression->triangle = ARENA_ARRAY(arena, double, (n + 1) * (n + 1));
    LAPACKE_dlacpy(LAPACK_COL_MAJOR, 'U', m < n + 1 ? m : n + 1, n + 1, factors, m,
                   regression->triangle, n + 1);
    arena_free(&scratch);
    regression->column_norms = ARENA_ARRAY(arena, double, n);
    regression->penalties = ARENA_ARRAY(arena, double, n);
    for (int j = 0; j < n; j++)
        regression->column_norms[j] = cblas_dnrm2(j + 1, regression->triangle + j * (n + 1), 1);
    for (int j = 0; j < n; j++)
        if (starts_function(&regression->unknowns[j])) {
            set_prior(regression, j, PRIOR_COUNT / 3);
            function_count++;
        }
    double weights[PRIOR_COUNT];
    for (int sweep = 0; sweep < (function_count > 1 ? 2 : 1); sweep++)
        for (int j = 0; j < n; j++)
            if (starts_function(&regression->unknowns[j]))
                compare_priors(regression, j, weights);
}

// An active set: the unknown that passes its bound first is fixed there, and the rest solved again.
static void solve_within_bounds(const Regression *regression, double radius,
                                const double *min_steps, const double *max_steps, double *step) {
    Arena arena = {};
    int n = regression->count, rows = 2 * n + 1;
    double *stacked = stack_rows(&arena, regression), *fixed_steps = ARENA_ARRAY(&arena, double, n);
    bool *is_fixed = ARENA_ARRAY(&arena, bool, n);
    for (int blocking = 0; blocking >= 0;) {
        Arena scratch = {};
        Decomposition svd =
            decompose(&scratch, ARENA_COPY(&scratch, double, stacked, rows *(n + 1)), rows, n);
        for (double damping = 0; compute_step(regression, &svd, damping, step) > radius;)
            damping = fmax(1.5 * damping, pow(regression->rank_tolerance, 2));
        arena_free(&scratch);
        blocking = -1;
        double least_fraction = 1;
        for (int j = 0; j < n; j++) {
            step[j] = is_fixed[j] ? fixed_steps[j] : step[j];
            fixed_steps[j] = fmin(fmax(step[j], min_steps[j]), max_steps[j]);
            if (fixed_steps[j] != step[j] && fixed_steps[j] / step[j] < least_fraction) {
                least_fraction = fixed_steps[j] / step[j];
                blocking = j;
            }
        }
        if (blocking < 0)
            break;
        is_fixed[blocking] = true;
        cblas_daxpy(rows, fixed_steps[blocking] * get_scale(regression, blocking),
                    stacked + blocking * rows, 1, stacked + n * rows, 1);
        memset(stacked + blocking * rows, 0, (size_t)rows * sizeof *stacked);
    }
    arena_free(&arena);
}

void regression_solve(const Regression *regression, double radius, const double *min_steps,
                      const double *max_steps, double *step) {
    solve_within_bounds(regression, INFINITY, min_steps, max_steps, step);
    if (regression_measure_step(regression, step) <= radius)
        return;
    Regression damped = *regression;
    damped.is_damped = true;
    solve_within_bounds(&damped, radius, min_steps, max_steps, step);
    // A step to a bound may itself exceed the radius.
    cblas_dscal(regression->count, fmin(radius / regression_measure_step(regression, step), 1),
                step, 1);
}

void regression_solve_for(const Regression *regression, const double *residuals, double *step) {
    Arena scratch = {};
    int n = regression->count, m = (int)regression->row_count;
    Decomposition svd = decompose_regression(&scratch, regression);
    const double *factor = factor_inverse(&scratch, regression, &svd);
    cblas_dgemv(CblasColMajor, CblasTrans, m, n, -1, regression->matrix, m, residuals, 1, 0, step,
                1);
    if (n > 0) {
        cblas_dgemv(CblasRowMajor, CblasTrans, n, n, 1, factor, n, step, 1, 0, svd.projections, 1);
        cblas_dgemv(CblasRowMajor, CblasNoTrans, n, n, 1, factor, n, svd.projections, 1, 0, step,
                    1);
    }
    arena_free(&scratch);
}

double regression_measure_step(const Regression *regression, const double *step) {
    Regression damped = *regression;
    damped.is_damped = true;
    double norm = 0;
    for (int j = 0; j < regression->count; j++)
        norm = hypot(norm, get_scale(&damped, j) * step[j]);
    return norm;
}

double regression_predict_norm(const Regression *regression, const double *step,
                               bool adds_residual) {
    int n = regression->count;
    double norm = 0;
    for (int i = 0; i <= n; i++)
        norm = hypot(norm, cblas_ddot(n, regression->triangle + i, n + 1, step, 1) +
                               (adds_residual ? regression->triangle[n * (n + 1) + i] : 0));
    return norm;
}

double regression_measure_penalty(const Regression *regression, const double *step) {
    double norm = 0;
    for (int j = 0; j < regression->count; j++)
        norm = hypot(norm, regression->penalties[j] * (regression->values[j] + step[j]));
    return norm;
}

// Whether the scaled column `index` is far from the span of the others.
static bool is_independent(const Decomposition *svd, int index, double tolerance) {
    double norm = 0;
    for (int k = 0; k < svd->count; k++)
        norm = hypot(norm,
                     svd->vectors[index * svd->count + k] / fmax(svd->values[k], 0.01 * tolerance));
    return norm * tolerance < 1;
}

// The prior would hide a common factor of a function, so that is tested without it: each function
// is reduced to the column of its own multiples.
static void check_common_factors(Arena *arena, const Regression *regression, bool *is_determined) {
    int n = regression->count, count = 0;
    double *matrix = ARENA_ARRAY(arena, double, (n + 1) * (n + 1));
    int *columns = ARENA_ARRAY(arena, int, n);
    for (int first = 0, end = 0; first < n; first = end, count++) {
        end = first + (starts_function(&regression->unknowns[first])
                           ? regression->unknowns[first].coefficient_count
                           : 1);
        double size = 0;
        for (int j = first; j < end; j++) {
            double factor = j == first && regression->values[j] == 0 ? 1 : regression->values[j];
            cblas_daxpy(n + 1, factor, regression->triangle + j * (n + 1), 1,
                        matrix + count * (n + 1), 1);
            size += fabs(factor) * regression->column_norms[j];
            columns[j] = count;
        }
        cblas_dscal(n + 1, size > 0 ? 1 / size : 0, matrix + count * (n + 1), 1);
    }
    Decomposition svd = decompose(arena, matrix, n + 1, count);
    for (int j = 0; j < n; j++)
        is_determined[j] &= is_independent(&svd, columns[j], regression->rank_tolerance);
}

int regression_find_free_factor(const Regression *regression) {
    Arena scratch = {};
    bool *is_determined = ARENA_ARRAY(&scratch, bool, regression->count);
    memset(is_determined, true, (size_t)regression->count);
    check_common_factors(&scratch, regression, is_determined);
    int first = -1;
    for (int j = regression->count - 1; j >= 0; j--)
        first = starts_function(&regression->unknowns[j]) && !is_determined[j] ? j : first;
    arena_free(&scratch);
    return first;
}

void regression_check_identifiability(const Regression *regression, bool *is_determined) {
    Arena scratch = {};
    Decomposition svd = decompose_regression(&scratch, regression);
    for (int j = 0; j < regression->count; j++) {
        int degree = regression->unknowns[j].degree;
        is_determined[j] = degree > 0 ? is_determined[j - degree]
                                      : is_independent(&svd, j, regression->rank_tolerance);
    }
    check_common_factors(&scratch, regression, is_determined);
    arena_free(&scratch);
}

// With the prior as it is set: the estimate, and the covariance `variance` times L L^T.
typedef struct {
    double *step, *factor;
    double variance;
} Posterior;

static Posterior compute_posterior(Arena *arena, const Regression *regression) {
    int n = regression->count;
    Decomposition svd = decompose_regression(arena, regression);
    Posterior posterior = {ARENA_ARRAY(arena, double, n), factor_inverse(arena, regression, &svd),
                           NAN};
    compute_step(regression, &svd, 0, posterior.step);
    double degrees = (double)regression->row_count, *direction = ARENA_ARRAY(arena, double, n);
    for (int k = 0; k < n; k++) {
        cblas_dcopy(n, posterior.factor + k, n, direction, 1);
        degrees -= pow(regression_predict_norm(regression, direction, false), 2);
    }
    if (degrees > 0.5)
        posterior.variance =
            pow(regression_predict_norm(regression, posterior.step, true), 2) / degrees;
    return posterior;
}

// covariance += weight * L inner L^T
static void add_congruence(Arena *arena, int n, double weight, const double *factor,
                           const double *inner, double *covariance) {
    double *product = ARENA_COPY(arena, double, factor, n *n);
    if (inner)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, factor, n, inner, n, 0,
                    product, n);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, n, n, n, weight, product, n, factor, n, 1,
                covariance, n);
}

// The smoothness is itself uncertain, so the second moment about the estimate is averaged over the
// priors of one function. Returns the weight that it adds.
static double add_prior_average(const Regression *regression, int first, const double *step,
                                double *covariance) {
    int n = regression->count;
    double weights[PRIOR_COUNT], total = 0;
    Arena arena = {};
    Regression trial = *regression;
    trial.penalties = ARENA_COPY(&arena, double, regression->penalties, n);
    compare_priors(&trial, first, weights);
    for (int prior = 0; prior < PRIOR_COUNT; prior++) {
        if (!(weights[prior] > MIN_PRIOR_WEIGHT))
            continue;
        Arena scratch = {};
        set_prior(&trial, first, prior);
        Posterior posterior = compute_posterior(&scratch, &trial);
        if (!isnan(posterior.variance)) {
            cblas_daxpy(n, -1, step, 1, posterior.step, 1);
            add_congruence(&scratch, n, weights[prior] * posterior.variance, posterior.factor,
                           nullptr, covariance);
            cblas_dger(CblasRowMajor, n, n, weights[prior], posterior.step, 1, posterior.step, 1,
                       covariance, n);
            total += weights[prior];
        }
        arena_free(&scratch);
    }
    arena_free(&arena);
    return total;
}

// Where the noise differs significantly between the rows, this changes the covariance to White's
// estimator (HC2), in which each residual stands for the variance of its own row.
static void correct_uneven_noise(Arena *arena, const Regression *regression,
                                 const Posterior *posterior, double *covariance) {
    int n = regression->count, m = (int)regression->row_count;
    double *basis = ARENA_ARRAY(arena, double, (size_t)m *n),
           *excess = ARENA_ARRAY(arena, double, n *n);
    double *fourth_moments = ARENA_ARRAY(arena, double, n);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, m, n, n, 1, regression->matrix, m,
                posterior->factor, n, 0, basis, m);
    for (int i = 0; i < m; i++) {
        double residual = regression->matrix[(size_t)n * m + i] +
                          cblas_ddot(n, regression->matrix + i, m, posterior->step, 1);
        double leverage = cblas_ddot(n, basis + i, m, basis + i, m);
        cblas_dger(CblasRowMajor, n, n,
                   residual * residual / fmax(1 - leverage, 0.01) - posterior->variance, basis + i,
                   m, basis + i, m, excess, n);
        for (int k = 0; k < n; k++)
            fourth_moments[k] += pow(basis[(size_t)k * m + i], 4);
    }
    bool is_uneven = false;
    for (int k = 0; k < n; k++)
        is_uneven |= fabs(excess[k * n + k]) >
                     MAX_HETEROSCEDASTICITY * posterior->variance * sqrt(2 * fourth_moments[k]);
    if (is_uneven)
        add_congruence(arena, n, 1, posterior->factor, excess, covariance);
}

double *regression_factor_covariance(Arena *arena, const Regression *regression,
                                     const double *step) {
    Arena scratch = {};
    int n = regression->count;
    Posterior posterior = compute_posterior(&scratch, regression);
    double *covariance =
        n > 0 && !isnan(posterior.variance) ? ARENA_ARRAY(arena, double, n *n) : nullptr;
    if (covariance) {
        double weight = 0;
        for (int j = 0; j < n; j++)
            if (starts_function(&regression->unknowns[j]))
                weight += add_prior_average(regression, j, step, covariance);
        if (weight > 0)
            cblas_dscal(n * n, 1 / weight, covariance, 1);
        else
            add_congruence(&scratch, n, posterior.variance, posterior.factor, nullptr, covariance);
        correct_uneven_noise(&scratch, regression, &posterior, covariance);
        covariance_factor_in_place(n, covariance);
    }
    arena_free(&scratch);
    return covariance;
}
