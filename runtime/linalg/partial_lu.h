// The dense step of a multifrontal LU factorisation, real or complex. Rows are exchanged only among
// a front's own pivots.
#pragma once

#include "runtime/linalg/partial_cholesky.h"

// The doubles in `panel`. After the columns it holds the rest of the pivots' rows, and the row
// exchanges.
size_t lu_front_count_values(int size, int pivot_count, int width);

// Adds a square matrix, whose row and column i are map[i] of the front.
void lu_front_add(FrontMatrix front, const double *matrix, int count, const int *map);

// Factors the panel in place, and turns `update` into the Schur complement. Tiles run on `pool`
// unless that is NULL. False if a pivot is 0.
bool lu_front_factor(FrontMatrix front, ThreadPool *pool);

void lu_front_substitute(FrontMatrix front, bool is_forward, double *vector);
