// With P A11 = L U, the panel keeps L, U, A21 and A11^-1 A12.
#include "runtime/linalg/partial_lu.h"

#include <cblas.h>
#include <lapack.h>

enum { TILE_COLUMNS = 256 };

static const double ONE[] = {1, 0}, MINUS_ONE[] = {-1, 0};

static double *get_upper(FrontMatrix front) {
    return front.panel + (size_t)front.size * front.pivot_count * front.width;
}

size_t lu_front_count_values(int size, int pivot_count, int width) {
    return (size_t)(2 * size - pivot_count) * pivot_count * width + (size_t)pivot_count;
}

static int *get_exchanges(FrontMatrix front) {
    return (int *)(front.panel +
                   (size_t)(2 * front.size - front.pivot_count) * front.pivot_count * front.width);
}

void lu_front_add(FrontMatrix front, const double *matrix, int count, const int *map) {
    size_t k = (size_t)front.pivot_count, m = (size_t)front.size - k, width = (size_t)front.width;
    for (int j = 0; j < count; j++) {
        size_t column = (size_t)map[j];
        double *top = column < k ? front.panel + column * (k + m) * width
                                 : get_upper(front) + (column - k) * k * width;
        double *bottom = column < k ? top + k * width : front.update + (column - k) * m * width;
        for (int i = 0; i < count; i++, matrix += width) {
            size_t row = (size_t)map[i];
            double *target = row < k ? top + row * width : bottom + (row - k) * width;
            target[0] += matrix[0];
            if (width == 2)
                target[1] += matrix[1];
        }
    }
}

// Replaces `count` columns by A11^-1 times them.
static void solve_pivots(FrontMatrix front, int count, double *columns) {
    int info = 0;
    if (front.width == 1)
        LAPACK_dgetrs("N", &front.pivot_count, &count, front.panel, &front.size,
                      get_exchanges(front), columns, &front.pivot_count, &info);
    else
        LAPACK_zgetrs("N", &front.pivot_count, &count, (void *)front.panel, &front.size,
                      get_exchanges(front), (void *)columns, &front.pivot_count, &info);
}

static void update_tile(void *context, int tile, int) {
    FrontMatrix front = *(const FrontMatrix *)context;
    int k = front.pivot_count, m = front.size - k, first = tile * TILE_COLUMNS;
    int count = m - first < TILE_COLUMNS ? m - first : TILE_COLUMNS;
    double *upper = get_upper(front) + (size_t)first * k * front.width;
    double *update = front.update + (size_t)first * m * front.width;
    solve_pivots(front, count, upper);
    if (front.width == 1)
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, count, k, -1, front.panel + k,
                    front.size, upper, k, 1, update, m);
    else
        cblas_zgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, count, k, MINUS_ONE,
                    front.panel + 2 * k, front.size, upper, k, ONE, update, m);
}

bool lu_front_factor(FrontMatrix front, ThreadPool *pool) {
    int k = front.pivot_count, tile_count = (front.size - k + TILE_COLUMNS - 1) / TILE_COLUMNS,
        info = 0;
    if (front.width == 1)
        LAPACK_dgetrf(&k, &k, front.panel, &front.size, get_exchanges(front), &info);
    else
        LAPACK_zgetrf(&k, &k, (void *)front.panel, &front.size, get_exchanges(front), &info);
    if (pool && tile_count > 1)
        thread_pool_run_tasks(pool, tile_count, update_tile, &front);
    else
        for (int tile = 0; tile < tile_count; tile++)
            update_tile(&front, tile, 0);
    return info == 0;
}

static void subtract_product(int width, int rows, int columns, const double *matrix, int leading,
                             const double *vector, double *result) {
    if (width == 1)
        cblas_dgemv(CblasColMajor, CblasNoTrans, rows, columns, -1, matrix, leading, vector, 1, 1,
                    result, 1);
    else
        cblas_zgemv(CblasColMajor, CblasNoTrans, rows, columns, MINUS_ONE, matrix, leading, vector,
                    1, ONE, result, 1);
}

// As solve_pivots(), which for one column would spend most of its time packing the factors.
static void solve_vector(FrontMatrix front, double *vector) {
    int k = front.pivot_count;
    const int *exchanges = get_exchanges(front);
    for (int i = 0; i < k * front.width; i++) {
        double *other = &vector[(exchanges[i / front.width] - 1) * front.width + i % front.width],
               value = *other;
        *other = vector[i];
        vector[i] = value;
    }
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        CBLAS_UPLO part = is_upper ? CblasUpper : CblasLower;
        CBLAS_DIAG diagonal = is_upper ? CblasNonUnit : CblasUnit;
        if (front.width == 1)
            cblas_dtrsv(CblasColMajor, part, CblasNoTrans, diagonal, k, front.panel, front.size,
                        vector, 1);
        else
            cblas_ztrsv(CblasColMajor, part, CblasNoTrans, diagonal, k, front.panel, front.size,
                        vector, 1);
    }
}

void lu_front_substitute(FrontMatrix front, bool is_forward, double *vector) {
    int k = front.pivot_count, m = front.size - k, width = front.width;
    if (is_forward) {
        solve_vector(front, vector);
        subtract_product(width, m, k, front.panel + k * width, front.size, vector,
                         vector + k * width);
    } else {
        subtract_product(width, k, m, get_upper(front), k, vector + k * width, vector);
    }
}
