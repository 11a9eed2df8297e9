// The interface to the damped normal equations of a least-squares problem.
//
// A is the m x n Jacobian with row i scaled by row_scales[i]. The primal Gram matrix is A^T A, and
// the dual one A A^T. Operations are collective over the ranks.
#pragma once

#include "runtime/evaluator/residual_evaluator.h"

typedef struct LinearSolver LinearSolver;

typedef struct {
    const BatchList *batches;
    const double *row_scales;
    bool is_primal_required; // otherwise the dual form is used if m < n

    // The next two imply the primal form. A two-pass factorisation is as accurate as QR, so the
    // damping may be as small as MIN_TWO_PASS_DAMPING times the trace. It costs about twice as
    // much.
    bool is_two_pass;
    // Null, or the parameters to which A is restricted, in ascending order. Solutions are 0 in the
    // others.
    const size_t *columns;
    size_t column_count;
} LinearSystem;

// Whether a two-pass factorisation of this order keeps A, preconditioned. Its memory is bounded by
// a multiple of the Gram matrix's.
static inline bool linear_system_keeps_row_basis(const LinearSystem *system, size_t size) {
    constexpr size_t MAX_ROWS_PER_COLUMN = 8;
    constexpr size_t MIN_ROW_LIMIT = 8192;
    return !system->columns &&
           system->batches->row_count <= size_max(MAX_ROWS_PER_COLUMN * size, MIN_ROW_LIMIT);
}

// Relative to the trace. Rounding errors in the Gram matrix exceed a smaller damping.
constexpr double MIN_ONE_PASS_DAMPING = 1e-18;
constexpr double MIN_TWO_PASS_DAMPING = 1e-28;

typedef struct {
    // Null if memory is exhausted.
    LinearSolver *(*create)(ResidualEvaluator *evaluator);
    void (*destroy)(LinearSolver *solver);

    // Forms the Gram matrix at the evaluator's current parameters, and sets the solver's
    // flags and `trace`. False if memory is exhausted.
    bool (*assemble_system)(LinearSolver *solver, const LinearSystem *system);

    // Factors the Gram matrix + damping I. False if that is not numerically positive definite.
    bool (*factor_damped)(LinearSolver *solver, double damping);

    // Solves in place. `vector` has m numbers if `is_dual`, and else one for every parameter.
    void (*solve_factored)(LinearSolver *solver, double *vector);

    // vector = (A^T A + damping I)^-1 (A^T rows + vector), if `has_row_basis`. Forming A^T rows
    // first would add an error of epsilon |rows| / damping. `whitened` receives the right-hand side
    // divided by the Cholesky factor. Both have a number for every parameter.
    void (*solve_rows)(LinearSolver *solver, const double *rows, double *vector, double *whitened);

    // The time of one assembly and factorisation in the smaller form, in units of a CPU's
    // floating-point operations.
    double (*estimate_cost)(size_t row_count, size_t parameter_count);
} LinearSolverOps;

// Implementations embed it as their first member.
struct LinearSolver {
    const LinearSolverOps *ops;
    ResidualEvaluator *evaluator;
    bool is_dual, is_two_pass;
    bool has_row_basis; // the second pass has kept its preconditioned Jacobian
    double trace;       // of the Gram matrix; NaN after cancellation
};

// Accepts null.
static inline void linear_solver_destroy(LinearSolver *solver) {
    if (solver)
        solver->ops->destroy(solver);
}

[[nodiscard]] static inline bool linear_solver_assemble(LinearSolver *solver,
                                                        const LinearSystem *system) {
    return solver->ops->assemble_system(solver, system);
}

[[nodiscard]] static inline bool linear_solver_factor(LinearSolver *solver, double damping) {
    return solver->ops->factor_damped(solver, damping);
}

static inline void linear_solver_solve(LinearSolver *solver, double *vector) {
    solver->ops->solve_factored(solver, vector);
}

static inline void linear_solver_solve_rows(LinearSolver *solver, const double *rows,
                                            double *vector, double *whitened) {
    solver->ops->solve_rows(solver, rows, vector, whitened);
}
