// Chooses between patches and the network, and runs the solver of that ansatz.
#pragma once

#include "backend/cpu/jit.h"
#include "runtime/objective/solve_types.h"

// `request->start` may be of either ansatz, and is used only by the solver of that one.
SolveResult ansatz_solve(Arena *arena, const Problem *problem, Jit *jit, SolveRequest request,
                         Diagnostics *diagnostics);
