// Sparse least squares in element form: each row reads the unknowns of one element, or of two.
//
// A row a x + b y that two elements share is split into sqrt(2) a x - t and sqrt(2) b y + t, whose
// squares sum to its own at the best value of the trace unknown t. Each element's unknowns are
// then eliminated on their own, and multifrontal.h factors the system in the traces.
#pragma once

#include "runtime/parallel/thread_pool.h"
#include "support/arena.h"

// In complex matrices and vectors, real and imaginary parts alternate.
typedef enum {
    MATRIX_POSITIVE_DEFINITE,
    MATRIX_REAL,
    MATRIX_COMPLEX_SYMMETRIC,
    MATRIX_COMPLEX,
    MATRIX_SADDLE_POINT, // positive definite once each element's own unknowns are eliminated
} MatrixKind;

// The doubles in an entry.
static inline int matrix_get_width(MatrixKind kind) {
    return kind == MATRIX_COMPLEX_SYMMETRIC || kind == MATRIX_COMPLEX ? 2 : 1;
}

// Otherwise Cholesky's method factors its lower triangle.
static inline bool matrix_needs_lu(MatrixKind kind) {
    return kind == MATRIX_REAL || kind == MATRIX_COMPLEX;
}

// A group of rows that two different elements share.
typedef struct {
    int elements[2];
    int row_count;
    size_t offset; // among all shared rows
} ElementLink;

// Matrices are column-major, and from malloc.
typedef struct {
    int column_count, local_row_count, shared_row_count;
    const int *links; // in the order of its shared rows
    int link_count;
    size_t column_offset, row_offset;
    double *jacobian; // the local rows, then the shared rows
    // NULL until it is factored. With C the shared rows and R^T R = J^T J + C^T C:
    double *triangle; // R^T, in the lower triangle
    double *coupling; // +-sqrt(2) C R^-1
    double *schur;    // the Schur complement in the traces, or with QR its transposed factor; lower
} Element;

typedef struct Multifrontal Multifrontal;

// A vector of rows holds the local rows of each element, and then the rows of each link.
typedef struct {
    ThreadPool *pool;
    Element **elements;
    int element_count;
    ElementLink *links;
    int link_count;
    size_t column_count, local_row_count, shared_row_count;
    // QR squares no condition number, at several times the cost. It is set when Cholesky fails.
    bool uses_qr;
    MatrixKind kind; // of each `schur`, which is positive definite unless frontal_solver.h sets it
    Multifrontal *fronts;
} ElementSystem;

// Sets all offsets and totals, after the elements or links have changed.
void element_system_index(ElementSystem *system);

static inline size_t element_system_count_rows(const ElementSystem *system) {
    return system->local_row_count + system->shared_row_count;
}

// Factors the elements that have no factors, and then the traces. False if the pool was cancelled.
bool element_system_factor(ElementSystem *system);

// Discards all factors, so that the next factorisation uses QR.
void element_system_require_qr(ElementSystem *system);

void element_system_apply(const ElementSystem *system, const double *columns, double *rows);
void element_system_apply_transpose(const ElementSystem *system, const double *rows,
                                    double *columns);

// Replaces `vector` by (J^T J)^-1 vector.
void element_system_solve_normal(const ElementSystem *system, double *vector);

// Minimises |residual + J step| by preconditioned CGLS, until the predicted decrease has fallen by
// the factor tolerance^2, and leaves that vector in `residual`. False if it does not converge.
bool element_system_minimise(const ElementSystem *system, double tolerance, double *residual,
                             double *step);

void element_free_factors(Element *element);

// Frees the factor of the traces. The elements belong to the caller.
void element_system_free(ElementSystem *system);
