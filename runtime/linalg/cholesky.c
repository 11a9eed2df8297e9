#include "runtime/linalg/cholesky.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>

static constexpr size_t MIN_PARALLEL_SIZE = 100;
static constexpr size_t PANEL_COLUMNS = 128;
static constexpr size_t VECTOR_GRAIN = 8;

// Bounds the time between two polls for cancellation.
static constexpr double MAX_TASK_FLOPS = 4e9;

static int count_tasks(const ThreadPool *pool, size_t size, double flops) {
    double thread_count = size < MIN_PARALLEL_SIZE ? 1 : thread_pool_get_size(pool);
    return (int)(thread_count * fmax(1, ceil(flops / MAX_TASK_FLOPS / thread_count)));
}

typedef struct {
    ThreadPool *pool;
    Triangle triangle;
    DenseMatrix a;
    double alpha;
    bool is_transposed;
    int task_count;
} BlockOperation;

// The first column of a task. The tasks have equal areas of the triangle.
static size_t find_first_column(size_t size, int task_index, int task_count) {
    if (task_index == task_count)
        return size;
    double fraction = 1 - sqrt(1 - (double)task_index / task_count);
    return (size_t)(fraction * (double)size) / VECTOR_GRAIN * VECTOR_GRAIN;
}

static void update_columns(void *context, int task_index, int thread_index) {
    const BlockOperation *operation = context;
    Triangle gram = operation->triangle;
    DenseMatrix a = operation->a;
    size_t begin = find_first_column(gram.size, task_index, operation->task_count);
    size_t end = find_first_column(gram.size, task_index + 1, operation->task_count);
    if (begin == end || thread_pool_poll_cancelled(operation->pool, thread_index))
        return;
    bool is_transposed = operation->is_transposed;
    size_t step = is_transposed ? a.stride : 1;
    int depth = (int)(is_transposed ? a.row_count : a.column_count);
    CBLAS_TRANSPOSE left = is_transposed ? CblasTrans : CblasNoTrans;
    CBLAS_TRANSPOSE right = is_transposed ? CblasNoTrans : CblasTrans;
    double *columns = gram.values + begin * gram.stride;
    cblas_dsyrk(CblasColMajor, CblasLower, left, (int)(end - begin), depth, operation->alpha,
                a.values + begin * step, (int)a.stride, 1, columns + begin, (int)gram.stride);
    if (end < gram.size)
        cblas_dgemm(CblasColMajor, left, right, (int)(gram.size - end), (int)(end - begin), depth,
                    operation->alpha, a.values + end * step, (int)a.stride, a.values + begin * step,
                    (int)a.stride, 1, columns + end, (int)gram.stride);
}

void gram_add_product(ThreadPool *pool, Triangle gram, double alpha, DenseMatrix a,
                      bool is_transposed) {
    double flops = (double)gram.size * (double)a.row_count * (double)a.column_count;
    BlockOperation operation = {pool,  gram,          a,
                                alpha, is_transposed, count_tasks(pool, gram.size, flops)};
    thread_pool_run_tasks(pool, operation.task_count, update_columns, &operation);
}

static void divide_row_range(void *context, int task_index, int thread_index) {
    const BlockOperation *operation = context;
    Triangle factor = operation->triangle;
    DenseMatrix a = operation->a;
    Range rows = range_partition(a.row_count, VECTOR_GRAIN, task_index, operation->task_count);
    if (rows.begin < rows.end && !thread_pool_poll_cancelled(operation->pool, thread_index))
        cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit,
                    (int)(rows.end - rows.begin), (int)factor.size, 1, factor.values,
                    (int)factor.stride, a.values + rows.begin, (int)a.stride);
}

void cholesky_divide_rows(ThreadPool *pool, Triangle factor, DenseMatrix a) {
    double flops = (double)factor.size * (double)a.row_count * (double)a.column_count;
    BlockOperation operation = {.pool = pool,
                                .triangle = factor,
                                .a = a,
                                .task_count = count_tasks(pool, a.row_count, flops)};
    thread_pool_run_tasks(pool, operation.task_count, divide_row_range, &operation);
}

// The blocked right-looking algorithm.
bool cholesky_factor(ThreadPool *pool, Triangle matrix) {
    while (matrix.size > 0) {
        Triangle diagonal = {matrix.values, size_min(matrix.size, PANEL_COLUMNS), matrix.stride};
        if (thread_pool_poll_cancelled(pool, 0) ||
            LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)diagonal.size, diagonal.values,
                                (int)diagonal.stride) != 0)
            return false;
        if (diagonal.size == matrix.size)
            break;
        DenseMatrix panel = {matrix.values + diagonal.size, matrix.size - diagonal.size,
                             diagonal.size, matrix.stride};
        cholesky_divide_rows(pool, diagonal, panel);
        matrix.values += diagonal.size * (matrix.stride + 1);
        matrix.size = panel.row_count;
        gram_add_product(pool, matrix, -1, panel, false);
    }
    return true;
}

void cholesky_substitute(Triangle factor, bool is_transposed, double *vector) {
    cblas_dtrsv(CblasColMajor, CblasLower, is_transposed ? CblasTrans : CblasNoTrans, CblasNonUnit,
                (int)factor.size, factor.values, (int)factor.stride, vector, 1);
}
