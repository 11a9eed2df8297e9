// The processes that mpirun started. A plain run is one rank, and never starts MPI.
#pragma once

#include <pdec.h>

// False after printing an error.
bool ranks_start(void);
void ranks_finish(void);

// NULL for a process on its own.
const pdec_cluster *ranks_get_cluster(void);

// Whether this is the rank that prints and writes.
bool ranks_is_root(void);

// The threads that each rank may use without taking another's cores, or 0 for every core.
int ranks_get_thread_count(void);

// The number of ranks on which `value` is true.
int ranks_count_true(bool value);

// A barrier for after the solve. A rank that failed alone prints its messages and aborts the job
// after a timeout, since the others would block forever.
void ranks_synchronise(bool failed, pdec_messages *messages);
