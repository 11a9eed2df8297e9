// The errors of modes, from a comparison with those at two more degrees.
#pragma once

#include "runtime/eigen/eigenpairs.h"
#include "runtime/eigen/orthonormalise.h"
#include "runtime/patches/solver.h"

typedef struct {
    double shift;
    int count; // of modes, with the guards
    double complex eigenvalues[MAX_CELL_MODES];
    double changes[MAX_CELL_MODES]; // of the vectors, in the last solve
    bool is_complete;
} Spectrum;

typedef struct {
    double error, ratio;
    double eigenvalue_errors[MAX_CELL_MODES];
    double residual_errors[MAX_CELL_MODES]; // as in EigenvectorSet
    int complex_index;                      // of an eigenvalue that is not real, or -1
    bool has_gap, is_contradicted;
} ModeEstimate;

// The eigenvalues of the best outcome. The first is the eigenvalue in the terms.
typedef struct {
    UnknownEstimate items[1 + MAX_MODES];
    bool is_complete;
} EigenvalueEstimates;

// Stores the pairs that were found from the start vectors of `request`.
void spectrum_store_pairs(Spectrum *spectrum, size_t size, EigenRequest request,
                          const Eigenpairs *pairs);

// `ratio` is that of the fine and the coarse indicators.
ModeEstimate modes_estimate_errors(const Eigenproblem *eigenproblem, const Spectrum *coarse,
                                   const Spectrum *fine, double ratio);

// For modes that have not been compared with any.
ModeEstimate modes_assume_errors(const Spectrum *spectrum);

// As solver_record_outcome(). It sets `eigenvalues` if the outcome is the best so far.
void modes_record_outcome(PatchSolver *solver, PatchOutcome *outcome, const Spectrum *spectrum,
                          OrthonormalModes modes, ModeEstimate *estimate,
                          EigenvalueEstimates *eigenvalues);

// Sets the unknowns of the problem and of the result.
void modes_report_eigenvalues(PatchSolver *solver, const EigenvalueEstimates *eigenvalues);

// Reports the error, and fails the solve.
void modes_report_complex_eigenvalue(PatchSolver *solver, const Spectrum *spectrum, int index);
