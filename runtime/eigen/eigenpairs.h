// The eigenvalues nearest to a target, with their multiplicities and eigenvectors.
#pragma once

#include "runtime/eigen/arnoldi.h"

typedef struct {
    double target; // not the shift
    int count;
    int guard_count; // of the next nearest pairs, which are found only roughly
    double tolerance;
    const double *start; // approximate eigenvectors, as columns; or NULL
    int start_count;
} EigenRequest;

// The requested pairs in ascending order, then the guards. There are fewer if B has a low rank.
typedef struct {
    int count;
    double complex *eigenvalues;
    // Columns. A vector has norm 1, and is the operator's image of its source. A complex pair has
    // the real and the imaginary part.
    double *vectors, *sources;
    bool is_complete; // no other eigenvalue is nearer to the target than a requested one
} Eigenpairs;

// Shift-invert Arnoldi. It is repeated from random vectors, with all that it has found deflated,
// until it finds nothing nearer; one run would miss copies of a multiple eigenvalue. False if the
// operator cancelled it.
bool eigen_solve(Arena *arena, ShiftInvertOperator *op, EigenRequest request, Eigenpairs *pairs);

// One step of subspace iteration from the start vectors, which follows a small change of the
// operator at one application for each.
bool eigen_iterate(Arena *arena, ShiftInvertOperator *op, EigenRequest request, Eigenpairs *pairs);

// For each pair, the distance of its vector from the span of the start vectors.
double *eigen_measure_changes(Arena *arena, size_t size, EigenRequest request,
                              const Eigenpairs *pairs);

// A shift near the target, and away from both it and the eigenvalues on the scale of their spacing.
// It is `shift` itself if that serves and `may_keep` is set.
double eigen_choose_shift(const double complex *eigenvalues, int count, double target, double shift,
                          bool may_keep);
