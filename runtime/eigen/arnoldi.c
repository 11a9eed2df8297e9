#include "runtime/eigen/arnoldi.h"

#include <arpack.h>
#include <cblas.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

enum { MIN_KRYLOV_DIMENSION = 18, MAX_RESTARTS = 100 };

// Indices of ARPACK's `iparam`.
enum { USES_EXACT_SHIFTS = 0, RESTART_LIMIT = 2, BLOCK_SIZE = 3, CONVERGED_COUNT = 4, MODE = 6 };

// ARPACK keeps the state of a run in static variables.
static pthread_mutex_t arpack_mutex = PTHREAD_MUTEX_INITIALIZER;

double subspace_deflate(Subspace basis, double *vector) {
    int n = (int)basis.size;
    Arena scratch = {0};
    double *products = ARENA_ARRAY(&scratch, double, basis.count + 1);
    // Classical Gram-Schmidt needs a second pass.
    for (int pass = 0; pass < 2 && basis.count > 0; pass++) {
        cblas_dgemv(CblasColMajor, CblasTrans, n, basis.count, 1, basis.columns, n, vector, 1, 0,
                    products, 1);
        cblas_dgemv(CblasColMajor, CblasNoTrans, n, basis.count, -1, basis.columns, n, products, 1,
                    1, vector, 1);
    }
    arena_free(&scratch);
    return cblas_dnrm2(n, vector, 1);
}

typedef struct {
    a_int size, count, dimension, work_size, info;
    a_int parameters[11], pointers[14];
    double tolerance;
    double *residual, *krylov_basis, *vector_work, *matrix_work;
} ArpackState;

// False if the operator cancelled, or gave a value that is not finite.
static bool iterate_to_convergence(ArpackState *state, ShiftInvertOperator *op,
                                   const ArnoldiRequest *request) {
    for (a_int task = 0;;) {
        dnaupd_c(&task, "I", state->size, "LM", state->count, state->tolerance, state->residual,
                 state->dimension, state->krylov_basis, state->size, state->parameters,
                 state->pointers, state->vector_work, state->matrix_work, state->work_size,
                 &state->info);
        if (task != 1 && task != -1)
            return true;
        double *y = state->vector_work + state->pointers[1] - 1;
        if (!op->apply(op, state->vector_work + state->pointers[0] - 1, y) ||
            !isfinite(subspace_deflate(request->deflated, y)))
            return false;
        cblas_dscal(state->size, request->scale, y, 1);
    }
}

static ArnoldiResult extract_schur_vectors(Arena *arena, Arena *scratch, ArpackState *state,
                                           double shift, double scale) {
    ArnoldiResult result = {.schur_vectors.size = (size_t)state->size};
    if (state->info < 0 || state->parameters[CONVERGED_COUNT] == 0)
        return result;
    double *real_parts = ARENA_ARRAY(scratch, double, state->dimension + 1);
    double *imaginary_parts = ARENA_ARRAY(scratch, double, state->dimension + 1);
    double *vectors = ARENA_ARRAY(arena, double, (size_t)state->size *(size_t)(state->count + 2));
    dneupd_c(true, "P", ARENA_ARRAY(scratch, a_int, state->dimension), real_parts, imaginary_parts,
             vectors, state->size, 0, 0, ARENA_ARRAY(scratch, double, 3 * state->dimension), "I",
             state->size, "LM", state->count, state->tolerance, state->residual, state->dimension,
             state->krylov_basis, state->size, state->parameters, state->pointers,
             state->vector_work, state->matrix_work, state->work_size, &state->info);
    result.schur_vectors.columns = vectors;
    result.schur_vectors.count = state->info == 0 ? state->parameters[CONVERGED_COUNT] : 0;
    result.eigenvalues = ARENA_ARRAY(arena, double complex, state->count + 2);
    for (int i = 0; i < result.schur_vectors.count; i++)
        result.eigenvalues[i] =
            shift + scale / __builtin_complex(real_parts[i], imaginary_parts[i]);
    return result;
}

ArnoldiResult arnoldi_run(Arena *arena, ShiftInvertOperator *op, ArnoldiRequest request) {
    Arena scratch = {0};
    a_int size = (a_int)op->size;
    a_int dimension = (a_int)fmin(fmax(2 * request.count + 4, MIN_KRYLOV_DIMENSION), size);
    ArpackState state = {.size = size,
                         .count = request.count,
                         .dimension = dimension,
                         .work_size = 3 * dimension * (dimension + 2),
                         .info = 1, // `residual` is the start vector
                         .parameters = {[USES_EXACT_SHIFTS] = 1,
                                        [RESTART_LIMIT] = MAX_RESTARTS,
                                        [BLOCK_SIZE] = 1,
                                        [MODE] = 1},
                         .tolerance = request.tolerance,
                         .residual = ARENA_COPY(&scratch, double, request.start, op->size),
                         .krylov_basis = ARENA_ARRAY(&scratch, double, op->size *(size_t)dimension),
                         .vector_work = ARENA_ARRAY(&scratch, double, 3 * op->size)};
    state.matrix_work = ARENA_ARRAY(&scratch, double, state.work_size);
    pthread_mutex_lock(&arpack_mutex);
    ArnoldiResult result =
        iterate_to_convergence(&state, op, &request)
            ? extract_schur_vectors(arena, &scratch, &state, op->shift, request.scale)
            : (ArnoldiResult){.is_cancelled = true};
    pthread_mutex_unlock(&arpack_mutex);
    arena_free(&scratch);
    return result;
}
