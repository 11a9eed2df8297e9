// Hashes that tell whether two problems are equivalent, or can share a solution.
#pragma once

#include "abi/solution.h"
#include "ir/problem.h"

// A hash of all that training reads. Comments, labels, unused names and `exact` do not count.
uint64_t problem_compute_fingerprint(const Problem *problem);

// Whether a solution of `solved` has the networks that `other` needs, for the same fields.
bool solution_is_compatible(const Solution *solution, const ProblemInfo *solved,
                            const ProblemInfo *other);
