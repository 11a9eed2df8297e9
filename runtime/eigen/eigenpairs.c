#include "runtime/eigen/eigenpairs.h"

#include "support/random.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SEARCHES = 24 };

// Of the runs that look for further eigenvalues.
static constexpr double SEARCH_TOLERANCE = 3e-3;

// A smaller fraction of the operator's largest eigenvalue is rounding error, so lambda is infinite.
static constexpr double MIN_RELATIVE_MAGNITUDE = 1e-10;

// Eigenvalues this close, relative to their distance from the shift, are equally near the target.
static constexpr double TIE_TOLERANCE = 1e-7;

// Appends the part of `vector` that is outside the basis, unless that is rounding error. The basis
// has room for it.
static void extend_basis(Subspace *basis, const double *vector) {
    double *column = basis->columns + (size_t)basis->count * basis->size;
    memcpy(column, vector, basis->size * sizeof *column);
    double norm = subspace_deflate(*basis, column);
    if (!(norm > 1e-13 * cblas_dnrm2((int)basis->size, vector, 1)))
        return;
    cblas_dscal((int)basis->size, 1 / norm, column, 1);
    basis->count++;
}

static Subspace join_bases(Arena *arena, Subspace basis, const double *vectors, int count) {
    Subspace joined = basis;
    joined.columns = ARENA_ARRAY(arena, double, basis.size *(size_t)(basis.count + count));
    if (basis.count > 0)
        memcpy(joined.columns, basis.columns, basis.size * (size_t)basis.count * sizeof(double));
    for (int i = 0; i < count; i++)
        extend_basis(&joined, vectors + (size_t)i * basis.size);
    return joined;
}

typedef struct {
    double key;
    int index;
} SortEntry;

static int compare_entries(const void *first, const void *second) {
    const SortEntry *a = first, *b = second;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->index - b->index;
}

// The finite eigenvalues in the order of Eigenpairs. Returns their count.
static int order_eigenvalues(const double complex *eigenvalues, int count, double shift,
                             EigenRequest request, SortEntry *order) {
    double nearest = INFINITY;
    for (int i = 0; i < count; i++)
        nearest = fmin(nearest, cabs(eigenvalues[i] - shift));
    int finite_count = 0;
    for (int i = 0; i < count; i++)
        if (MIN_RELATIVE_MAGNITUDE * cabs(eigenvalues[i] - shift) < nearest)
            order[finite_count++] = (SortEntry){cabs(eigenvalues[i] - request.target), i};
    qsort(order, (size_t)finite_count, sizeof *order, compare_entries);
    int requested_count = (int)fmin(finite_count, request.count);
    for (int i = 0; i < requested_count; i++)
        order[i].key = creal(eigenvalues[order[i].index]);
    qsort(order, (size_t)requested_count, sizeof *order, compare_entries);
    return (int)fmin(finite_count, request.count + request.guard_count);
}

// The Rayleigh-Ritz method, and one more application of the operator.
static bool extract_pairs(Arena *arena, Arena *scratch, ShiftInvertOperator *op,
                          EigenRequest request, Subspace basis, Eigenpairs *pairs) {
    int n = (int)op->size, m = basis.count;
    if (m == 0)
        return true;
    double *images = ARENA_ARRAY(scratch, double, op->size *(size_t)m);
    for (size_t offset = 0; offset < op->size * (size_t)m; offset += op->size)
        if (!op->apply(op, basis.columns + offset, images + offset))
            return false;
    double *projection = ARENA_ARRAY(scratch, double, m *m);
    double *weights = ARENA_ARRAY(scratch, double, m *m);
    double *parts = ARENA_ARRAY(scratch, double, 2 * m);
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, m, m, n, 1, basis.columns, n, images, n, 0,
                projection, m);
    if (!isfinite(cblas_dasum(m * m, projection, 1)) ||
        LAPACKE_dgeev(LAPACK_COL_MAJOR, 'N', 'V', m, projection, m, parts, parts + m, nullptr, 1,
                      weights, m) != 0)
        return false;
    double complex *eigenvalues = ARENA_ARRAY(scratch, double complex, m);
    for (int i = 0; i < m; i++)
        eigenvalues[i] = op->shift + 1 / __builtin_complex(parts[i], parts[m + i]);
    SortEntry *order = ARENA_ARRAY(scratch, SortEntry, m);
    pairs->count = order_eigenvalues(eigenvalues, m, op->shift, request, order);
    pairs->eigenvalues = ARENA_ARRAY(arena, double complex, pairs->count);
    pairs->vectors = ARENA_ARRAY(arena, double, op->size *(size_t)pairs->count);
    pairs->sources = ARENA_ARRAY(arena, double, op->size *(size_t)pairs->count);
    for (int i = 0; i < pairs->count; i++) {
        const double *weight = weights + order[i].index * m;
        double *vector = pairs->vectors + (size_t)i * op->size;
        pairs->eigenvalues[i] = eigenvalues[order[i].index];
        cblas_dgemv(CblasColMajor, CblasNoTrans, n, m, 1, images, n, weight, 1, 0, vector, 1);
        double factor = 1 / cblas_dnrm2(n, vector, 1);
        cblas_dscal(n, factor, vector, 1);
        cblas_dgemv(CblasColMajor, CblasNoTrans, n, m, factor, basis.columns, n, weight, 1, 0,
                    pairs->sources + (size_t)i * op->size, 1);
    }
    return true;
}

bool eigen_iterate(Arena *arena, ShiftInvertOperator *op, EigenRequest request, Eigenpairs *pairs) {
    Arena scratch = {0};
    *pairs = (Eigenpairs){};
    Subspace basis =
        join_bases(&scratch, (Subspace){.size = op->size}, request.start, request.start_count);
    bool succeeded = extract_pairs(arena, &scratch, op, request, basis, pairs);
    arena_free(&scratch);
    return succeeded;
}

typedef struct {
    Arena arena;
    ShiftInvertOperator *op;
    EigenRequest request;
    Random random;
    Subspace locked;      // converged to the request's tolerance
    SortEntry *distances; // of its eigenvalues from the target, ascending
    int distance_count;
    bool is_cancelled;
} EigenSearch;

static ArnoldiResult run_arnoldi(EigenSearch *search, const double *start, int count,
                                 double tolerance) {
    ArnoldiResult result =
        arnoldi_run(&search->arena, search->op,
                    (ArnoldiRequest){search->locked, start, count, tolerance,
                                     fabs(search->op->shift - search->request.target)});
    search->is_cancelled |= result.is_cancelled;
    return result;
}

static void lock_result(EigenSearch *search, const ArnoldiResult *result) {
    Subspace found = result->schur_vectors;
    search->locked = join_bases(&search->arena, search->locked, found.columns, found.count);
    for (int i = 0; i < found.count; i++)
        ARENA_PUSH(&search->arena, SortEntry, search->distances, search->distance_count) =
            (SortEntry){cabs(result->eigenvalues[i] - search->request.target), i};
    if (found.count > 0)
        qsort(search->distances, (size_t)search->distance_count, sizeof(SortEntry),
              compare_entries);
}

// A smooth random vector outside the locked subspace, or NULL if that subspace is the whole range.
static double *create_random_start(EigenSearch *search) {
    size_t size = search->op->size;
    double *start = ARENA_ARRAY(&search->arena, double, 2 * size), *noise = start + size;
    for (size_t i = 0; i < size; i++)
        noise[i] = random_uniform(&search->random) - 0.5;
    search->is_cancelled |= !search->op->apply(search->op, noise, start);
    double norm = cblas_dnrm2((int)size, start, 1);
    search->is_cancelled |= !isfinite(norm);
    return !search->is_cancelled &&
                   subspace_deflate(search->locked, start) > MIN_RELATIVE_MAGNITUDE * norm
               ? start
               : nullptr;
}

static double *sum_columns(EigenSearch *search, const double *columns, int count) {
    size_t size = search->op->size;
    double *sum = ARENA_ARRAY(&search->arena, double, size);
    for (const double *column = columns; column < columns + (size_t)count * size; column += size)
        cblas_daxpy((int)size, 1 / cblas_dnrm2((int)size, column, 1), column, 1, sum, 1);
    return sum;
}

// How many of the result's eigenvalues must be locked: up to the last that may be nearer to the
// target than a requested one, or all if others beyond them may be. `margin` is relative.
static int count_contenders(const EigenSearch *search, const ArnoldiResult *result, double margin) {
    int count = result->schur_vectors.count, requested_count = search->request.count;
    if (search->distance_count < requested_count)
        return count;
    double target = search->request.target, shift = search->op->shift;
    double limit = search->distances[requested_count - 1].key, reach = 0, contender_reach = 0;
    for (int i = 0; i < count; i++) {
        double radius = cabs(result->eigenvalues[i] - shift);
        reach = fmax(reach, radius);
        if (cabs(result->eigenvalues[i] - target) < limit + margin * radius)
            contender_reach = fmax(contender_reach, radius);
    }
    if (reach - fabs(shift - target) < limit + margin * reach)
        return count;
    int contender_count = 0;
    for (int i = 0; i < count; i++)
        contender_count += cabs(result->eigenvalues[i] - shift) <= contender_reach;
    return contender_count;
}

// Returns whether the locked subspace holds all requested pairs. Sets `guards` to the next ones.
static bool search_complement(EigenSearch *search, Subspace *guards) {
    EigenRequest request = search->request;
    double tolerance = fmax(SEARCH_TOLERANCE, request.tolerance);
    for (int round = 0; round < MAX_SEARCHES && !search->is_cancelled; round++) {
        const double *start = create_random_start(search);
        if (!start)
            return true;
        ArnoldiResult found = run_arnoldi(search, start, request.guard_count, tolerance);
        int count = count_contenders(search, &found, 2 * tolerance);
        *guards = found.schur_vectors;
        if (count == 0)
            return guards->count > 0;
        if (tolerance > request.tolerance)
            found = run_arnoldi(search, sum_columns(search, guards->columns, guards->count), count,
                                request.tolerance);
        // A tie for the last place needs no further copies.
        bool is_tie =
            search->distance_count >= request.count && found.schur_vectors.count > 0 &&
            count_contenders(search, &found, -fmax(TIE_TOLERANCE, 2 * request.tolerance)) == 0;
        lock_result(search, &found);
        if (is_tie || found.schur_vectors.count == 0)
            return is_tie;
    }
    return false;
}

bool eigen_solve(Arena *arena, ShiftInvertOperator *op, EigenRequest request, Eigenpairs *pairs) {
    EigenSearch search = {.op = op, .request = request, .locked.size = op->size};
    *pairs = (Eigenpairs){};
    const double *start = request.start_count >= request.count
                              ? sum_columns(&search, request.start, request.count)
                              : create_random_start(&search);
    if (start) {
        ArnoldiResult found = run_arnoldi(&search, start, request.count, request.tolerance);
        lock_result(&search, &found);
    }
    Subspace guards = {};
    pairs->is_complete = search_complement(&search, &guards);
    bool succeeded = !search.is_cancelled && extract_pairs(arena, &search.arena, op, request,
                                                           join_bases(&search.arena, search.locked,
                                                                      guards.columns, guards.count),
                                                           pairs);
    arena_free(&search.arena);
    return succeeded;
}

double *eigen_measure_changes(Arena *arena, size_t size, EigenRequest request,
                              const Eigenpairs *pairs) {
    Arena scratch = {0};
    Subspace basis =
        join_bases(&scratch, (Subspace){.size = size}, request.start, request.start_count);
    double *changes = ARENA_ARRAY(arena, double, pairs->count);
    double *vectors = ARENA_COPY(&scratch, double, pairs->vectors, size *(size_t)pairs->count);
    for (int i = 0; i < pairs->count; i++)
        changes[i] = subspace_deflate(basis, vectors + (size_t)i * size);
    arena_free(&scratch);
    return changes;
}

static double get_distance_to_spectrum(const double complex *eigenvalues, int count, double shift) {
    double distance = INFINITY;
    for (int i = 0; i < count; i++)
        distance = fmin(distance, cabs(eigenvalues[i] - shift));
    return distance;
}

// The target itself is often an eigenvalue, as 0 is for a free body.
double eigen_choose_shift(const double complex *eigenvalues, int count, double target, double shift,
                          bool may_keep) {
    static const double offsets[] = {-0.371, -0.487, -0.263, 0.317, -0.673, 0.541, -0.859, 0.787};
    double spacing = 0;
    for (int i = 0; i < count; i++)
        spacing = fmax(spacing, cabs(eigenvalues[i] - target) / count);
    double offset = fabs(shift - target), best = shift, best_distance = 0;
    if (may_keep && offset > 0.1 * spacing && offset < 1.5 * spacing &&
        get_distance_to_spectrum(eigenvalues, count, shift) > 0.1 * spacing)
        return shift;
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        double candidate = target + offsets[i] * spacing;
        double distance =
            fmin(get_distance_to_spectrum(eigenvalues, count, candidate), 0.25 * spacing);
        if (distance > best_distance && fabs(candidate - shift) > 0.05 * spacing) {
            best = candidate;
            best_distance = distance;
        }
    }
    return best;
}
