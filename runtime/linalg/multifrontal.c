#include "runtime/linalg/multifrontal.h"

#include "runtime/linalg/assembly_tree.h"
#include "runtime/linalg/partial_cholesky.h"
#include "runtime/linalg/partial_lu.h"

#include <cblas.h>
#include <lapack.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// The trace system has entries of order 1, so a smaller squared pivot has lost its digits.
static constexpr double MIN_CHOLESKY_PIVOT = 1e-14;

// Keeps the QR factor of a singular system finite.
static constexpr double MIN_QR_PIVOT = 1e-15;

// A factorisation with fewer operations runs on one thread.
static constexpr double MIN_PARALLEL_FLOPS = 1e6;

struct Multifrontal {
    Arena arena;
    const ElementSystem *system;
    AssemblyTree tree;
    double **panels;  // of each front: the columns of the lower factor that belong to its pivots
    double **updates; // of each front, in the form of Element.schur, until its parent is factored
    const int *batch; // the subtrees that are being factored as tasks, or NULL
    atomic_bool failed;
};

double *matrix_allocate(size_t count, bool zeroed) {
    double *matrix = malloc((count + 1) * sizeof *matrix);
    if (!matrix)
        abort();
    // A fresh page from calloc would fault twice, when it is read and when it is written.
    if (zeroed)
        explicit_bzero(matrix, count * sizeof *matrix);
    return matrix;
}

void matrix_triangularise(double *matrix, int rows, int columns) {
    int block = columns < 16 ? columns : 16, info = 0;
    if (columns == 0)
        return;
    double *work = matrix_allocate(2 * (size_t)block * (size_t)columns, false);
    LAPACK_dgeqrt(&rows, &columns, &block, matrix, &rows, work, &block,
                  work + (size_t)block * (size_t)columns, &info);
    free(work);
}

Multifrontal *multifrontal_create(const ElementSystem *system) {
    Arena arena = {0};
    Multifrontal *factor = ARENA_NEW(&arena, Multifrontal);
    factor->system = system;
    factor->tree = assembly_tree_create(&arena, system);
    factor->panels = ARENA_ARRAY(&arena, double *, factor->tree.front_count);
    factor->updates = ARENA_ARRAY(&arena, double *, factor->tree.front_count);
    factor->arena = arena;
    return factor;
}

static void free_matrices(Multifrontal *factor) {
    for (int i = 0; i < factor->tree.front_count; i++) {
        free(factor->panels[i]);
        free(factor->updates[i]);
        factor->panels[i] = factor->updates[i] = nullptr;
    }
}

void multifrontal_free(Multifrontal *factor) {
    if (!factor)
        return;
    free_matrices(factor);
    Arena arena = factor->arena;
    arena_free(&arena);
}

static const double *get_update(const Multifrontal *factor, int child) {
    int element_count = factor->system->element_count;
    return child < element_count ? factor->system->elements[child]->schur
                                 : factor->updates[child - element_count];
}

// Adds a child's lower triangle to the front, whose first columns are `panel`.
[[gnu::always_inline]] static inline void extend_add(const Front *front, int side,
                                                     const double *child, size_t width,
                                                     double *panel, double *update) {
    size_t size = (size_t)front->size, k = (size_t)front->pivot_count, m = size - k;
    size_t count = (size_t)front->child_sizes[side];
    const int *map = front->maps[side];
    for (size_t j = 0; j < count; j++) {
        size_t target = (size_t)map[j], shift = target < k ? 0 : k;
        double *column =
            target < k ? panel + target * size * width : update + (target - k) * m * width;
        for (size_t i = j; i < count; i++) {
            size_t row = (size_t)map[i];
            double *entry = nullptr;
            if (row >= target)
                entry = column + (row - shift) * width;
            else if (row < k)
                entry = panel + (target + row * size) * width;
            else
                entry = update + (target - k + (row - k) * m) * width;
            for (size_t part = 0; part < width; part++)
                entry[part] += child[(i + j * count) * width + part];
        }
    }
}

static bool factor_by_cholesky(const Multifrontal *factor, const Front *front, double *panel,
                               double *update) {
    bool is_complex = factor->system->kind == MATRIX_COMPLEX_SYMMETRIC;
    for (int side = 0; side < 2; side++)
        if (is_complex)
            extend_add(front, side, get_update(factor, front->children[side]), 2, panel, update);
        else
            extend_add(front, side, get_update(factor, front->children[side]), 1, panel, update);
    bool succeeded = front_factor_cholesky(
        (FrontMatrix){panel, update, front->size, front->pivot_count, 1 + is_complex},
        factor->batch ? nullptr : factor->system->pool);
    for (int j = 0; j < front->pivot_count && succeeded && !is_complex; j++)
        succeeded = pow(panel[(size_t)j * (front->size + 1)], 2) > MIN_CHOLESKY_PIVOT;
    return succeeded;
}

static void factor_by_qr(const Multifrontal *factor, const Front *front, double *panel,
                         double *update) {
    size_t size = (size_t)front->size, k = (size_t)front->pivot_count, m = size - k;
    size_t rows = size + k, first_row = 0;
    double *matrix = matrix_allocate(rows * size, true);
    for (int side = 0; side < 2; side++) {
        const double *child = get_update(factor, front->children[side]);
        size_t count = (size_t)front->child_sizes[side];
        for (size_t j = 0; j < count; j++)
            for (size_t i = j; i < count; i++)
                matrix[first_row + j + (size_t)front->maps[side][i] * rows] = child[i + j * count];
        first_row += count;
    }
    matrix_triangularise(matrix, (int)rows, (int)size);
    for (size_t j = 0; j < size; j++)
        for (size_t i = j; i < size; i++)
            *(j < k ? &panel[i + j * size] : &update[i - k + (j - k) * m]) = matrix[j + i * rows];
    for (size_t j = 0; j < k; j++)
        if (fabs(panel[j * (size + 1)]) < MIN_QR_PIVOT)
            panel[j * (size + 1)] = MIN_QR_PIVOT;
    free(matrix);
}

static bool factor_by_lu(const Multifrontal *factor, const Front *front, double *panel,
                         double *update) {
    FrontMatrix matrix = {panel, update, front->size, front->pivot_count,
                          matrix_get_width(factor->system->kind)};
    for (int side = 0; side < 2; side++)
        lu_front_add(matrix, get_update(factor, front->children[side]), front->child_sizes[side],
                     front->maps[side]);
    return lu_front_factor(matrix, factor->batch ? nullptr : factor->system->pool);
}

size_t front_count_panel_values(int size, int pivot_count, MatrixKind kind) {
    return matrix_needs_lu(kind)
               ? lu_front_count_values(size, pivot_count, matrix_get_width(kind))
               : (size_t)size * (size_t)pivot_count * (size_t)matrix_get_width(kind);
}

static size_t count_update_values(const Front *front, MatrixKind kind) {
    size_t count = (size_t)(front->size - front->pivot_count);
    return count * count * (size_t)matrix_get_width(kind);
}

double multifrontal_estimate_bytes(const Multifrontal *factor, MatrixKind kind) {
    size_t total = 0, largest = 0;
    for (const Front *front = factor->tree.fronts;
         front < factor->tree.fronts + factor->tree.front_count; front++) {
        total += front_count_panel_values(front->size, front->pivot_count, kind);
        largest = size_max(largest, count_update_values(front, kind));
    }
    return (double)((total + 4 * largest) * sizeof(double));
}

static double count_flops(const ElementSystem *system, const Front *front) {
    double size = front->size;
    return system->uses_qr ? 4 * size * size * size
                           : front_count_flops(size, front->pivot_count, system->kind);
}

void multifrontal_get_pivot_order(const Multifrontal *factor, int *order) {
    for (int i = 0, count = 0; i < factor->tree.front_count; i++)
        for (int k = 0; k < factor->tree.fronts[i].pivot_count; k++)
            order[factor->tree.fronts[i].traces[k]] = ++count;
}

double multifrontal_count_flops(const Multifrontal *factor) {
    double total = 0;
    for (int i = 0; i < factor->tree.front_count; i++)
        total += count_flops(factor->system, &factor->tree.fronts[i]);
    return total;
}

static void factor_front(Multifrontal *factor, int index, int thread) {
    const Front *front = &factor->tree.fronts[index];
    if (factor->failed || thread_pool_poll_cancelled(factor->system->pool, thread)) {
        factor->failed = true;
        return;
    }
    MatrixKind kind = factor->system->kind;
    double *panel = factor->panels[index] =
        matrix_allocate(front_count_panel_values(front->size, front->pivot_count, kind), true);
    double *update = factor->updates[index] =
        matrix_allocate(count_update_values(front, kind), true);
    if (factor->system->uses_qr)
        factor_by_qr(factor, front, panel, update);
    else if (!(matrix_needs_lu(kind) ? factor_by_lu : factor_by_cholesky)(factor, front, panel,
                                                                          update))
        factor->failed = true;
    for (int side = 0; side < 2; side++) {
        int child = front->children[side] - factor->system->element_count;
        if (child >= 0) {
            free(factor->updates[child]);
            factor->updates[child] = nullptr;
        }
    }
}

// Depth first, which keeps few update matrices at a time.
static void factor_subtree(Multifrontal *factor, int index, int thread) {
    for (int side = 0; side < 2; side++) {
        int child = factor->tree.fronts[index].children[side] - factor->system->element_count;
        if (child >= 0 && !factor->panels[child] && !factor->failed)
            factor_subtree(factor, child, thread);
    }
    factor_front(factor, index, thread);
}

static void run_batch_task(void *context, int task, int thread) {
    Multifrontal *factor = context;
    factor_subtree(factor, factor->batch[task], thread);
}

// Small subtrees are tasks. The fronts above them follow one by one, each on all threads.
bool multifrontal_factor(Multifrontal *factor) {
    const AssemblyTree *tree = &factor->tree;
    ThreadPool *pool = factor->system->pool;
    Arena scratch = {0};
    free_matrices(factor);
    factor->failed = false;
    double total = multifrontal_count_flops(factor);
    double *flops = ARENA_ARRAY(&scratch, double, tree->front_count); // of subtrees
    int *parents = ARENA_ARRAY(&scratch, int, tree->front_count);
    for (int i = 0; i < tree->front_count; i++) {
        flops[i] = count_flops(factor->system, &tree->fronts[i]);
        parents[i] = -1;
        for (int side = 0; side < 2; side++) {
            int child = tree->fronts[i].children[side] - factor->system->element_count;
            if (child >= 0) {
                flops[i] += flops[child];
                parents[child] = i;
            }
        }
    }
    thread_pool_add_flops(pool, total);
    double limit = total / (4 * thread_pool_get_size(pool));
    int *batch = ARENA_ARRAY(&scratch, int, tree->front_count), count = 0;
    for (int i = tree->front_count; i-- > 0 && total > MIN_PARALLEL_FLOPS;)
        if (flops[i] <= limit && (parents[i] < 0 || flops[parents[i]] > limit))
            batch[count++] = i;
    factor->batch = batch;
    if (count > 0)
        thread_pool_run_tasks(pool, count, run_batch_task, factor);
    factor->batch = nullptr;
    for (int i = 0; i < tree->front_count && !factor->failed; i++)
        if (parents[i] < 0 && !factor->panels[i])
            factor_subtree(factor, i, 0);
    arena_free(&scratch);
    return !factor->failed;
}

double front_count_flops(double size, double pivot_count, MatrixKind kind) {
    double k = pivot_count, width = matrix_get_width(kind), parts = matrix_needs_lu(kind) ? 2 : 1;
    return parts * width * (width * k * (size * (size - k) + k * k / 3) + 20 * size * size);
}

void front_substitute(const double *panel, int size, int pivot_count, MatrixKind kind,
                      bool is_forward, double *local) {
    FrontMatrix matrix = {(double *)panel, nullptr, size, pivot_count, matrix_get_width(kind)};
    (matrix_needs_lu(kind) ? lu_front_substitute : front_substitute_cholesky)(matrix, is_forward,
                                                                              local);
}

static void substitute_traces(const Multifrontal *factor, int index, bool is_forward,
                              double *traces, double *local) {
    const Front *front = &factor->tree.fronts[index];
    MatrixKind kind = factor->system->kind;
    int shift = matrix_get_width(kind) - 1;
    for (int i = 0; i < front->size << shift; i++)
        local[i] = traces[(front->traces[i >> shift] << shift) + (i & shift)];
    front_substitute(factor->panels[index], front->size, front->pivot_count, kind, is_forward,
                     local);
    for (int i = 0; i < front->size << shift; i++)
        traces[(front->traces[i >> shift] << shift) + (i & shift)] = local[i];
}

void multifrontal_solve(const Multifrontal *factor, double *traces) {
    const AssemblyTree *tree = &factor->tree;
    double *local = matrix_allocate(2 * (size_t)tree->max_size, false);
    for (int i = 0; i < tree->front_count; i++)
        substitute_traces(factor, i, true, traces, local);
    for (int i = tree->front_count; i-- > 0;)
        substitute_traces(factor, i, false, traces, local);
    free(local);
}
