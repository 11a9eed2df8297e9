#include "runtime/linalg/element_system.h"

#include "runtime/linalg/multifrontal.h"

#include <cblas.h>
#include <lapack.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CGLS_ITERATIONS = 10 };

// Cholesky is trusted while each pivot keeps this fraction of its diagonal entry.
static constexpr double MIN_RELATIVE_PIVOT = 1e-13;

// In QR, relative to each column's norm. It keeps the factor of a singular element finite.
static constexpr double COLUMN_DAMPING = 1e-14;

// CGLS stops once the predicted decrease of |residual|^2 is this fraction of it.
static constexpr double MIN_RELATIVE_DECREASE = 1e-9;

void element_system_index(ElementSystem *system) {
    system->column_count = system->local_row_count = system->shared_row_count = 0;
    for (int i = 0; i < system->element_count; i++) {
        Element *element = system->elements[i];
        element->column_offset = system->column_count;
        element->row_offset = system->local_row_count;
        system->column_count += (size_t)element->column_count;
        system->local_row_count += (size_t)element->local_row_count;
    }
    for (int i = 0; i < system->link_count; i++) {
        system->links[i].offset = system->shared_row_count;
        system->shared_row_count += (size_t)system->links[i].row_count;
    }
    element_system_free(system);
}

void element_free_factors(Element *element) {
    free(element->triangle);
    element->triangle = element->coupling = element->schur = nullptr;
}

void element_system_free(ElementSystem *system) {
    multifrontal_free(system->fronts);
    system->fronts = nullptr;
}

// Runs `function` for each element, on several threads if the system is large enough.
static void for_each_element(const ElementSystem *system, TaskFunction *function, void *context) {
    if (system->column_count > 600)
        thread_pool_run_tasks(system->pool, system->element_count, function, context);
    else
        for (int i = 0; i < system->element_count; i++)
            function(context, i, 0);
}

// The sign of the trace unknown in each shared row of element `index`.
static void get_trace_signs(const ElementSystem *system, int index, double *signs) {
    const Element *element = system->elements[index];
    for (int k = 0; k < element->link_count; k++) {
        const ElementLink *link = &system->links[element->links[k]];
        for (int row = 0; row < link->row_count; row++)
            *signs++ = link->elements[0] == index ? 1 : -1;
    }
}

static bool factor_by_cholesky(Element *element, const double *signs, double *diagonal) {
    int n = element->column_count, k = element->shared_row_count, info = 0;
    int local = element->local_row_count, m = local + k;
    cblas_dsyrk(CblasColMajor, CblasLower, CblasTrans, n, local, 1, element->jacobian, m, 0,
                element->triangle, n);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < k; i++)
            element->coupling[i + (size_t)j * k] =
                M_SQRT2 * signs[i] * element->jacobian[local + i + (size_t)j * m];
    if (k)
        cblas_dsyrk(CblasColMajor, CblasLower, CblasTrans, n, k, 1, element->coupling, k, 1,
                    element->triangle, n);
    cblas_dcopy(n, element->triangle, n + 1, diagonal, 1);
    LAPACK_dpotrf("L", &n, element->triangle, &n, &info);
    for (int j = 0; j < n && !info; j++) {
        double pivot = element->triangle[(size_t)j * (n + 1)];
        info = !(pivot * pivot > MIN_RELATIVE_PIVOT * diagonal[j]);
    }
    if (info || !k)
        return !info;
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, k, n, 1,
                element->triangle, n, element->coupling, k);
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, k, n, -1, element->coupling, k, 0,
                element->schur, k);
    for (int i = 0; i < k; i++)
        element->schur[(size_t)i * (k + 1)] += 1;
    return true;
}

static void factor_by_qr(Element *element, const double *signs, bool keeps_square_root) {
    size_t n = (size_t)element->column_count, k = (size_t)element->shared_row_count;
    size_t local = (size_t)element->local_row_count, m = local + k, rows = m + n;
    double *matrix = matrix_allocate(rows * (n + k), true);
    for (size_t j = 0; j < n; j++) {
        double *column = matrix + j * rows;
        memcpy(column, element->jacobian + j * m, m * sizeof *column);
        cblas_dscal((int)k, M_SQRT2, column + local, 1);
        double norm = cblas_dnrm2((int)m, column, 1);
        column[m + j] = norm > 0 ? COLUMN_DAMPING * norm : 1;
    }
    for (size_t i = 0; i < k; i++)
        matrix[local + i + (n + i) * rows] = -signs[i];
    matrix_triangularise(matrix, (int)rows, (int)(n + k));
    const double *corner = matrix + n + n * rows;
    for (size_t j = 0; j < n; j++) {
        for (size_t i = j; i < n; i++)
            element->triangle[i + j * n] = matrix[j + i * rows];
        for (size_t i = 0; i < k; i++)
            element->coupling[i + j * k] = -matrix[j + (n + i) * rows];
    }
    for (size_t j = 0; j < k; j++)
        for (size_t i = j; i < k; i++)
            element->schur[i + j * k] =
                keeps_square_root
                    ? corner[j + i * rows]
                    : cblas_ddot((int)j + 1, corner + i * rows, 1, corner + j * rows, 1);
    free(matrix);
}

static void factor_element(void *context, int index, int thread) {
    const ElementSystem *system = context;
    Element *element = system->elements[index];
    if (element->triangle || thread_pool_poll_cancelled(system->pool, thread))
        return;
    size_t n = (size_t)element->column_count, k = (size_t)element->shared_row_count;
    element->triangle = matrix_allocate(n * n + n * k + k * k, false);
    element->coupling = element->triangle + n * n;
    element->schur = element->coupling + n * k;
    double *signs = matrix_allocate(k + n, false);
    get_trace_signs(system, index, signs);
    if (system->uses_qr || !factor_by_cholesky(element, signs, signs + k))
        factor_by_qr(element, signs, system->uses_qr);
    free(signs);
}

void element_system_require_qr(ElementSystem *system) {
    system->uses_qr = true;
    for (int i = 0; i < system->element_count; i++)
        element_free_factors(system->elements[i]);
}

bool element_system_factor(ElementSystem *system) {
    for (int i = 0; i < system->element_count; i++) {
        const Element *element = system->elements[i];
        double n = element->column_count, k = element->shared_row_count;
        double m = element->local_row_count + k;
        if (!element->triangle)
            thread_pool_add_flops(system->pool, system->uses_qr
                                                    ? 4 * (m + n) * (n + k) * (n + k)
                                                    : n * (m * n + n * n / 3 + k * (n + k)));
    }
    for_each_element(system, factor_element, system);
    if (thread_pool_poll_cancelled(system->pool, 0))
        return false;
    if (!system->fronts)
        system->fronts = multifrontal_create(system);
    if (multifrontal_factor(system->fronts))
        return true;
    if (system->uses_qr || thread_pool_poll_cancelled(system->pool, 0))
        return false;
    element_system_require_qr(system);
    return element_system_factor(system);
}

// An operation on all elements. `sides` has the shared rows twice: as each link's first element
// gives them, and as its second does.
typedef struct {
    const ElementSystem *system;
    const double *input;
    double *output, *sides;
} ElementPass;

static void gather_shared(const ElementSystem *system, const Element *element, const double *shared,
                          double *rows) {
    for (int k = 0; k < element->link_count; k++) {
        const ElementLink *link = &system->links[element->links[k]];
        memcpy(rows, shared + link->offset, (size_t)link->row_count * sizeof *rows);
        rows += link->row_count;
    }
}

static void scatter_shared(const ElementPass *sweep, int index, const double *rows) {
    const ElementSystem *system = sweep->system;
    const Element *element = system->elements[index];
    for (int k = 0; k < element->link_count; k++) {
        const ElementLink *link = &system->links[element->links[k]];
        size_t side = link->elements[1] == index;
        memcpy(sweep->sides + side * system->shared_row_count + link->offset, rows,
               (size_t)link->row_count * sizeof *rows);
        rows += link->row_count;
    }
}

// Runs `function` on each element, and sums what it scatters into `shared`.
static void sum_over_sides(ElementPass *sweep, TaskFunction *function, double *shared) {
    size_t count = sweep->system->shared_row_count;
    sweep->sides = matrix_allocate(2 * count, false);
    for_each_element(sweep->system, function, sweep);
    for (size_t i = 0; i < count; i++)
        shared[i] = sweep->sides[i] + sweep->sides[count + i];
    free(sweep->sides);
}

static void apply_element(void *context, int index, int) {
    const ElementPass *sweep = context;
    const Element *element = sweep->system->elements[index];
    int local = element->local_row_count, m = local + element->shared_row_count;
    double *rows = matrix_allocate((size_t)m, true);
    cblas_dgemv(CblasColMajor, CblasNoTrans, m, element->column_count, 1, element->jacobian, m,
                sweep->input + element->column_offset, 1, 1, rows, 1);
    memcpy(sweep->output + element->row_offset, rows, (size_t)local * sizeof *rows);
    scatter_shared(sweep, index, rows + local);
    free(rows);
}

void element_system_apply(const ElementSystem *system, const double *columns, double *rows) {
    sum_over_sides(&(ElementPass){system, columns, rows, nullptr}, apply_element,
                   rows + system->local_row_count);
}

static void apply_element_transpose(void *context, int index, int) {
    const ElementPass *sweep = context;
    const Element *element = sweep->system->elements[index];
    int local = element->local_row_count, m = local + element->shared_row_count;
    double *rows = matrix_allocate((size_t)m, false);
    double *columns = sweep->output + element->column_offset;
    memcpy(rows, sweep->input + element->row_offset, (size_t)local * sizeof *rows);
    gather_shared(sweep->system, element, sweep->input + sweep->system->local_row_count,
                  rows + local);
    memset(columns, 0, (size_t)element->column_count * sizeof *columns);
    cblas_dgemv(CblasColMajor, CblasTrans, m, element->column_count, 1, element->jacobian, m, rows,
                1, 1, columns, 1);
    free(rows);
}

void element_system_apply_transpose(const ElementSystem *system, const double *rows,
                                    double *columns) {
    for_each_element(system, apply_element_transpose,
                     &(ElementPass){system, rows, columns, nullptr});
}

static void substitute_forward(void *context, int index, int) {
    const ElementPass *sweep = context;
    const Element *element = sweep->system->elements[index];
    int n = element->column_count, k = element->shared_row_count;
    double *columns = sweep->output + element->column_offset;
    cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, n, element->triangle, n,
                columns, 1);
    double *traces = matrix_allocate((size_t)k, true);
    if (k)
        cblas_dgemv(CblasColMajor, CblasNoTrans, k, n, 1, element->coupling, k, columns, 1, 1,
                    traces, 1);
    scatter_shared(sweep, index, traces);
    free(traces);
}

static void substitute_backward(void *context, int index, int) {
    const ElementPass *sweep = context;
    const Element *element = sweep->system->elements[index];
    int n = element->column_count, k = element->shared_row_count;
    double *columns = sweep->output + element->column_offset;
    double *traces = matrix_allocate((size_t)k, false);
    gather_shared(sweep->system, element, sweep->input, traces);
    if (k)
        cblas_dgemv(CblasColMajor, CblasTrans, k, n, 1, element->coupling, k, traces, 1, 1, columns,
                    1);
    cblas_dtrsv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, n, element->triangle, n,
                columns, 1);
    free(traces);
}

void element_system_solve_normal(const ElementSystem *system, double *vector) {
    double *traces = matrix_allocate(system->shared_row_count, false);
    ElementPass sweep = {system, traces, vector, nullptr};
    sum_over_sides(&sweep, substitute_forward, traces);
    multifrontal_solve(system->fronts, traces);
    for_each_element(system, substitute_backward, &sweep);
    free(traces);
}

bool element_system_minimise(const ElementSystem *system, double tolerance, double *residual,
                             double *step) {
    int n = (int)system->column_count, m = (int)element_system_count_rows(system);
    double *gradient = matrix_allocate(3 * (size_t)n + (size_t)m, true);
    double *preconditioned = gradient + n, *direction = preconditioned + n, *image = direction + n;
    memset(step, 0, (size_t)n * sizeof *step);
    double previous = 1, initial = 0;
    bool converged = false;
    for (int iteration = 0; iteration < MAX_CGLS_ITERATIONS; iteration++) {
        element_system_apply_transpose(system, residual, gradient);
        cblas_dcopy(n, gradient, 1, preconditioned, 1);
        element_system_solve_normal(system, preconditioned);
        double decrease = cblas_ddot(n, gradient, 1, preconditioned, 1);
        initial = iteration ? initial : decrease;
        converged = decrease <= MIN_RELATIVE_DECREASE * cblas_ddot(m, residual, 1, residual, 1) ||
                    decrease <= tolerance * tolerance * initial;
        if (converged || !isfinite(decrease))
            break;
        cblas_dscal(n, decrease / previous, direction, 1);
        cblas_daxpy(n, -1, preconditioned, 1, direction, 1);
        element_system_apply(system, direction, image);
        double length =
            -cblas_ddot(n, gradient, 1, direction, 1) / cblas_ddot(m, image, 1, image, 1);
        cblas_daxpy(n, length, direction, 1, step, 1);
        cblas_daxpy(m, length, image, 1, residual, 1);
        previous = decrease;
        // With an exact preconditioner the length is 1, and its error estimates what is left.
        converged = 10 * fabs(length - 1) < tolerance && tolerance > 1e-6;
        if (converged)
            break;
    }
    free(gradient);
    return converged;
}
