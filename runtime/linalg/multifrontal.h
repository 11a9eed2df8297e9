// Multifrontal Cholesky, QR or LU of the trace system of an ElementSystem.
#pragma once

#include "runtime/linalg/element_system.h"

// Orders the links. The system must outlive the result.
Multifrontal *multifrontal_create(const ElementSystem *system);

// False if the pool was cancelled, or if the system is too ill-conditioned for Cholesky.
bool multifrontal_factor(Multifrontal *factor);

// Solves in place. `traces` has a value for each shared row.
void multifrontal_solve(const Multifrontal *factor, double *traces);

// The peak memory of a factorisation.
double multifrontal_estimate_bytes(const Multifrontal *factor, MatrixKind kind);

// Sets the rank of each shared row in the order of elimination, from 1.
void multifrontal_get_pivot_order(const Multifrontal *factor, int *order);

double multifrontal_count_flops(const Multifrontal *factor);
size_t front_count_panel_values(int size, int pivot_count, MatrixKind kind);
double front_count_flops(double size, double pivot_count, MatrixKind kind);

// Forward or backward substitution of a front's `size` values with its factored panel.
void front_substitute(const double *panel, int size, int pivot_count, MatrixKind kind,
                      bool is_forward, double *local);

void multifrontal_free(Multifrontal *factor);

// From malloc, and never NULL: callers bound their sizes beforehand.
double *matrix_allocate(size_t count, bool zeroed);

// Householder QR of a column-major matrix with rows >= columns. R is left in the upper triangle.
void matrix_triangularise(double *matrix, int rows, int columns);
