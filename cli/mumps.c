#include "mumps.h"

#include <dlfcn.h>
#include <dmumps_c.h>
#include <math.h>
#include <mpi.h>
#include <stdlib.h>
#include <zmumps_c.h>

enum { JOB_START = -1, JOB_END = -2, JOB_ANALYSE = 1, JOB_FACTOR = 2, JOB_SOLVE = 3 };

// Pivoting may need more workspace than the analysis predicted. In percent.
enum { FIRST_WORKSPACE_MARGIN = 25, MAX_WORKSPACE_MARGIN = 800 };

typedef void RealDriver(DMUMPS_STRUC_C *state);
typedef void ComplexDriver(ZMUMPS_STRUC_C *state);

static RealDriver *run_real;
static ComplexDriver *run_complex;

typedef struct {
    bool is_complex, is_symmetric;
    union {
        DMUMPS_STRUC_C real;
        ZMUMPS_STRUC_C complex;
    };
} Factors;

// The two structures differ only in the type of the values, so `real` serves for the rest.
static_assert(sizeof(DMUMPS_STRUC_C) == sizeof(ZMUMPS_STRUC_C));

// By the indices of the MUMPS manual, which count from 1.
#define ICNTL(factors, index) (factors)->real.icntl[(index) - 1]
#define INFOG(factors, index) (factors)->real.infog[(index) - 1]

// Collective. Returns whether it succeeded on all ranks.
static bool run_job(Factors *factors, int job) {
    factors->real.job = job;
    if (factors->is_complex)
        run_complex(&factors->complex);
    else
        run_real(&factors->real);
    return INFOG(factors, 1) >= 0;
}

static void free_factors(void *handle) {
    if (handle)
        run_job(handle, JOB_END);
    free(handle);
}

static Factors *create_factors(const pdec_sparse_matrix *matrix) {
    Factors *factors = calloc(1, sizeof *factors);
    if (!factors)
        abort();
    factors->is_complex = matrix->is_complex;
    factors->is_symmetric = matrix->is_symmetric;
    factors->real.sym = matrix->is_symmetric ? 1 + matrix->is_complex : 0;
    factors->real.par = 1; // rank 0 works too
    factors->real.comm_fortran = MPI_Comm_c2f(MPI_COMM_WORLD);
    run_job(factors, JOB_START);
    ICNTL(factors, 1) = ICNTL(factors, 2) = ICNTL(factors, 3) = -1; // no messages
    ICNTL(factors, 14) = FIRST_WORKSPACE_MARGIN;
    ICNTL(factors, 7) = 1;  // the given order needs half the operations of its own
    ICNTL(factors, 15) = 1; // orders whole blocks
    ICNTL(factors, 18) = 3; // the entries are distributed
    return factors;
}

static bool lacks_workspace(const Factors *factors) {
    int error = INFOG(factors, 1);
    return error == -8 || error == -9 || error == -17 || error == -20;
}

static bool factor_matrix(void **handle, const pdec_sparse_matrix *matrix) {
    Factors *factors = *handle;
    bool is_new = !factors || factors->is_complex != matrix->is_complex ||
                  factors->is_symmetric != matrix->is_symmetric;
    if (is_new) {
        free_factors(factors);
        *handle = factors = create_factors(matrix);
    }
    DMUMPS_STRUC_C *mumps = &factors->real;
    mumps->n = matrix->block_starts[matrix->block_count] - 1;
    mumps->nblk = matrix->block_count;
    mumps->blkptr = (int *)matrix->block_starts;
    mumps->perm_in = (int *)matrix->pivot_order;
    mumps->nnz_loc = (MUMPS_INT8)matrix->entry_count;
    mumps->irn_loc = (int *)matrix->rows;
    mumps->jcn_loc = (int *)matrix->columns;
    mumps->a_loc = (double *)matrix->values;
    bool succeeded = (!is_new || run_job(factors, JOB_ANALYSE)) && run_job(factors, JOB_FACTOR);
    while (!succeeded && lacks_workspace(factors) && ICNTL(factors, 14) < MAX_WORKSPACE_MARGIN) {
        ICNTL(factors, 14) *= 2;
        succeeded = run_job(factors, JOB_FACTOR);
    }
    // INFOG(12) counts the negative pivots of a symmetric matrix.
    if (succeeded && !(factors->real.sym == 1 && INFOG(factors, 12) > 0))
        return true;
    free_factors(factors);
    *handle = nullptr;
    return false;
}

static void solve_system(void *handle, double *vector) {
    Factors *factors = handle;
    int rank = 0, size = factors->real.n;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Datatype type = factors->is_complex ? MPI_C_DOUBLE_COMPLEX : MPI_DOUBLE;
    MPI_Reduce(rank == 0 ? MPI_IN_PLACE : vector, vector, size, type, MPI_SUM, 0, MPI_COMM_WORLD);
    factors->real.rhs = vector;
    factors->real.nrhs = 1;
    factors->real.lrhs = size;
    if (!run_job(factors, JOB_SOLVE))
        vector[0] = NAN;
    MPI_Bcast(vector, size, type, 0, MPI_COMM_WORLD);
}

static void *load_function(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW);
    return handle ? dlsym(handle, name) : nullptr;
}

bool mumps_load(pdec_sparse_solver *solver) {
    *solver = (pdec_sparse_solver){factor_matrix, solve_system, free_factors};
    run_real = (RealDriver *)load_function(PDEC_DMUMPS_LIBRARY, "dmumps_c");
    run_complex =
        run_real ? (ComplexDriver *)load_function(PDEC_ZMUMPS_LIBRARY, "zmumps_c") : nullptr;
    if (!run_complex)
        fprintf(stderr, "pdec: error: cannot load MUMPS, which the ranks need: %s\n", dlerror());
    return run_complex != nullptr;
}
