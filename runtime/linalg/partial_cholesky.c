#include "runtime/linalg/partial_cholesky.h"

#include <cblas.h>
#include <complex.h>
#include <lapack.h>

enum { TILE_SIZE = 384, MAX_UNBLOCKED_SIZE = 12 };

static const double ONE[] = {1, 0}, MINUS_ONE[] = {-1, 0};

// Columns [begin, begin + count) of the panel have their diagonal tile factored. The tiles that
// follow start at `next`, and start afresh at the first column of `update`.
typedef struct {
    FrontMatrix matrix;
    int begin, count, next;
} TileStep;

static int count_tiles(int length) {
    return (length + TILE_SIZE - 1) / TILE_SIZE;
}

static int get_tile_length(int begin, int end) {
    return end - begin < TILE_SIZE ? end - begin : TILE_SIZE;
}

static double *get_entry(FrontMatrix matrix, int row, int column) {
    return matrix.panel + ((size_t)column * matrix.size + row) * matrix.width;
}

// Divides `row_count` rows from `row` on by the transposed factor of `count` columns from `begin`
// on.
static void solve_rows(FrontMatrix matrix, int begin, int count, int row, int row_count) {
    const double *triangle = get_entry(matrix, begin, begin);
    double *rows = get_entry(matrix, row, begin);
    if (matrix.width == 1)
        cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, row_count,
                    count, 1, triangle, matrix.size, rows, matrix.size);
    else
        cblas_ztrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, row_count,
                    count, ONE, triangle, matrix.size, rows, matrix.size);
}

static void solve_tile(void *context, int tile, int) {
    const TileStep *step = context;
    int row = step->next + tile * TILE_SIZE;
    solve_rows(step->matrix, step->begin, step->count, row,
               get_tile_length(row, step->matrix.size));
}

static void update_tile_column(void *context, int tile, int) {
    const TileStep *step = context;
    FrontMatrix matrix = step->matrix;
    int size = matrix.size, k = matrix.pivot_count, first = step->next + tile * TILE_SIZE;
    bool is_panel = step->next < k;
    int count = get_tile_length(first, is_panel ? k : size), below = size - first - count;
    int leading = is_panel ? size : size - k;
    const double *rows = get_entry(matrix, first, step->begin);
    double *diagonal = is_panel
                           ? get_entry(matrix, first, first)
                           : matrix.update + (size_t)(first - k) * (leading + 1) * matrix.width;
    if (matrix.width == 1) {
        cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, count, step->count, -1, rows, size, 1,
                    diagonal, leading);
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, below, count, step->count, -1,
                    rows + count, size, rows, size, 1, diagonal + count, leading);
    } else {
        cblas_zsyrk(CblasColMajor, CblasLower, CblasNoTrans, count, step->count, MINUS_ONE, rows,
                    size, ONE, diagonal, leading);
        cblas_zgemm(CblasColMajor, CblasNoTrans, CblasTrans, below, count, step->count, MINUS_ONE,
                    rows + 2 * count, size, rows, size, ONE, diagonal + 2 * count, leading);
    }
}

static void run_tiles(ThreadPool *pool, int count, TaskFunction *function, TileStep *step) {
    if (pool && count > 1)
        thread_pool_run_tasks(pool, count, function, step);
    else
        for (int tile = 0; tile < count; tile++)
            function(step, tile, 0);
}

// LAPACK has no Cholesky factorisation of a complex symmetric matrix. It needs no pivoting if some
// multiple of the matrix has a definite real part, as for a time step.
static void factor_complex_tile(FrontMatrix matrix, int begin, int count) {
    int half = count / 2, middle = begin + half, end = begin + count;
    if (count > MAX_UNBLOCKED_SIZE) {
        factor_complex_tile(matrix, begin, half);
        solve_rows(matrix, begin, half, middle, count - half);
        cblas_zsyrk(CblasColMajor, CblasLower, CblasNoTrans, count - half, half, MINUS_ONE,
                    get_entry(matrix, middle, begin), matrix.size, ONE,
                    get_entry(matrix, middle, middle), matrix.size);
        factor_complex_tile(matrix, middle, count - half);
        return;
    }
    for (int j = begin; j < end; j++) {
        double complex *column = (double complex *)get_entry(matrix, 0, j);
        for (int k = begin; k < j; k++) {
            const double complex *earlier = (double complex *)get_entry(matrix, 0, k);
            for (int i = j; i < end; i++)
                column[i] -= earlier[i] * earlier[j];
        }
        double complex scale = 1 / csqrt(column[j]);
        for (int i = j; i < end; i++)
            column[i] *= scale;
    }
}

bool front_factor_cholesky(FrontMatrix matrix, ThreadPool *pool) {
    int size = matrix.size, k = matrix.pivot_count, info = 0;
    for (int begin = 0; begin < k; begin += TILE_SIZE) {
        int count = get_tile_length(begin, k);
        TileStep step = {matrix, begin, count, begin + count};
        if (matrix.width == 1)
            LAPACK_dpotrf("L", &count, get_entry(matrix, begin, begin), &size, &info);
        else
            factor_complex_tile(matrix, begin, count);
        if (info || (pool && thread_pool_poll_cancelled(pool, 0)))
            return false;
        run_tiles(pool, count_tiles(size - step.next), solve_tile, &step);
        run_tiles(pool, count_tiles(k - step.next), update_tile_column, &step);
        step.next = k;
        run_tiles(pool, count_tiles(size - k), update_tile_column, &step);
    }
    return true;
}

static void solve_triangle(FrontMatrix matrix, CBLAS_TRANSPOSE operation, double *vector) {
    if (matrix.width == 1)
        cblas_dtrsv(CblasColMajor, CblasLower, operation, CblasNonUnit, matrix.pivot_count,
                    matrix.panel, matrix.size, vector, 1);
    else
        cblas_ztrsv(CblasColMajor, CblasLower, operation, CblasNonUnit, matrix.pivot_count,
                    matrix.panel, matrix.size, vector, 1);
}

void front_substitute_cholesky(FrontMatrix matrix, bool is_forward, double *vector) {
    int k = matrix.pivot_count, m = matrix.size - k;
    CBLAS_TRANSPOSE operation = is_forward ? CblasNoTrans : CblasTrans;
    double *rest = vector + k * matrix.width, *source = is_forward ? vector : rest,
           *target = is_forward ? rest : vector;
    if (is_forward)
        solve_triangle(matrix, operation, vector);
    if (matrix.width == 1)
        cblas_dgemv(CblasColMajor, operation, m, k, -1, get_entry(matrix, k, 0), matrix.size,
                    source, 1, 1, target, 1);
    else
        cblas_zgemv(CblasColMajor, operation, m, k, MINUS_ONE, get_entry(matrix, k, 0), matrix.size,
                    source, 1, ONE, target, 1);
    if (!is_forward)
        solve_triangle(matrix, operation, vector);
}
