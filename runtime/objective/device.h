// Selects the implementations of the evaluator and the linear solver, as `solve.device` directs.
#pragma once

#include "runtime/linalg/linear_solver.h"
#include "runtime/objective/solve_context.h"

// A CPU evaluator. It lives in `arena`; call evaluator_destroy() before freeing that. Null after
// failing the solve.
ResidualEvaluator *device_create_evaluator(SolveContext *context, Arena *arena,
                                           const KernelSet *kernels);

// The training that an evaluator is about to do.
typedef struct {
    const BatchList *batches; // typical of a step
    bool is_gauss_newton;     // otherwise a step is one gradient
} Workload;

// Moves the evaluator to the GPU if `solve.device` is cuda. False after failing the solve.
// Collective.
[[nodiscard]] bool device_offload_evaluator(SolveContext *context, ResidualEvaluator *evaluator,
                                            Workload workload);

const LinearSolverOps *device_get_linear_solver_ops(const ResidualEvaluator *evaluator);

// The solver that a large network would get, for planning its points.
const LinearSolverOps *device_predict_linear_solver_ops(const SolveContext *context);

// Records the device in the result, and releases the GPU. All evaluators must have been destroyed.
void device_finish(SolveContext *context);
