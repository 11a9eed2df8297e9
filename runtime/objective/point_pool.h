// New random points for every Adam step on a GPU. The host cannot draw them fast enough, so it
// draws a pool many times larger than a batch, and replaces it periodically. Each step samples from
// that.
#pragma once

#include "runtime/objective/objective.h"

// Zero-initialise it.
typedef struct {
    Arena arena;
    BatchList batches; // empty until the first selection
    long generation;
} PointPool;

// Whether the objective's batches, which stand for a step of `sampling`, can be sampled from a
// pool.
bool point_pool_is_usable(const Objective *objective, Sampling sampling);

// Selects the points of the next gradients. They depend on `random` and `step` alone. False after
// failing the solve.
[[nodiscard]] bool point_pool_select(PointPool *pool, Objective *objective, Sampling sampling,
                                     Random random, long step);

// Makes the evaluator use the objective's own points again. Returns the batches that the last step
// took its points from.
const BatchList *point_pool_detach(const PointPool *pool, const Objective *objective);

// Detaches it, and leaves it empty.
void point_pool_free(PointPool *pool, const Objective *objective);
