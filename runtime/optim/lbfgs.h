// L-BFGS with a strong Wolfe line search (Nocedal and Wright, algorithms 7.4, 3.5 and 3.6). The
// objective's points and weights must stay fixed between steps.
#pragma once

#include "runtime/optim/optimiser.h"

// It lives in `arena`. Null if memory is exhausted.
Optimiser *lbfgs_create(Arena *arena, Objective *objective);
