// The dense normal equations in GPU memory, by cuBLAS and cuSOLVER.
#pragma once

#include "runtime/linalg/linear_solver.h"

// For evaluators of which cuda_solver_supports() is true.
extern const LinearSolverOps CUDA_SOLVER_OPS;

bool cuda_solver_supports(const ResidualEvaluator *evaluator);
