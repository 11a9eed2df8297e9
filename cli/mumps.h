// MUMPS as the sparse solver of the ranks.
#pragma once

#include <pdec.h>

// Loads its libraries, which a run without mpirun never needs. MPI must have started. False after
// printing an error.
bool mumps_load(pdec_sparse_solver *solver);
