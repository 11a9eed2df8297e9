// The memory that each MPI rank may use.
#pragma once

#include "runtime/parallel/thread_pool.h"

// Given the limit for this rank's machine, returns the least share of any rank, since ranks on one
// machine divide it and all must take the same decisions. Collective.
double ranks_agree_on_memory_limit(ThreadPool *pool, double machine_bytes);
