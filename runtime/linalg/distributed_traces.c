#include "runtime/linalg/distributed_traces.h"

#include "include/pdec.h"
#include "runtime/linalg/multifrontal.h"

#include <limits.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

// In the units of estimate_work().
static constexpr double MIN_DISTRIBUTED_WORK = 1e8;

static double estimate_work(const Element *element) {
    double size = element->column_count + element->shared_row_count;
    return size * size * size;
}

static double sum_work(const ElementSystem *system) {
    double total = 0;
    for (int i = 0; i < system->element_count; i++)
        total += estimate_work(system->elements[i]);
    return total;
}

bool element_system_is_distributed(const ElementSystem *system) {
    return thread_pool_get_rank_count(system->pool) > 1 && system->link_count > 0 &&
           system->shared_row_count < INT_MAX && sum_work(system) >= MIN_DISTRIBUTED_WORK;
}

// Elements are in the order of their tree, so a run of them is compact in space.
Range element_system_get_own_range(const ElementSystem *system) {
    Range range = {0, (size_t)system->element_count};
    if (!element_system_is_distributed(system))
        return range;
    double share = sum_work(system) / thread_pool_get_rank_count(system->pool), before = 0;
    range.end = 0;
    for (int i = 0; i < system->element_count; i++) {
        double work = estimate_work(system->elements[i]);
        int owner = (int)((before + work / 2) / share);
        range.begin += owner < thread_pool_get_rank(system->pool);
        range.end += owner <= thread_pool_get_rank(system->pool);
        before += work;
    }
    return range;
}

void element_system_sum_over_ranks(const ElementSystem *system, double *values, size_t count) {
    if (element_system_is_distributed(system))
        thread_pool_sum_over_ranks(system->pool, values, count);
}

static const pdec_sparse_solver *get_sparse_solver(const ElementSystem *system) {
    return thread_pool_get_communicator(system->pool)->sparse_solver;
}

typedef struct {
    int *rows, *columns;
    double *values;
    size_t count;
} EntryList;

// Without LU, only the lower triangle is set.
static void append_entries(const ElementSystem *system, const Element *element, EntryList *list) {
    Arena scratch = {};
    size_t size = (size_t)element->shared_row_count, width = (size_t)matrix_get_width(system->kind);
    int *indices = ARENA_ARRAY(&scratch, int, size), *next = indices;
    for (int i = 0; i < element->link_count; i++) {
        const ElementLink *link = &system->links[element->links[i]];
        for (int k = 1; k <= link->row_count; k++)
            *next++ = (int)link->offset + k;
    }
    for (size_t j = 0; j < size; j++) {
        size_t first = matrix_needs_lu(system->kind) ? 0 : j, count = size - first;
        memcpy(list->rows + list->count, indices + first, count * sizeof *indices);
        memcpy(list->values + list->count * width, element->schur + (j * size + first) * width,
               count * width * sizeof(double));
        for (size_t i = 0; i < count; i++)
            list->columns[list->count++] = indices[j];
    }
    arena_free(&scratch);
}

bool distributed_traces_factor(const ElementSystem *system, void **factors) {
    Range own = element_system_get_own_range(system);
    size_t capacity = 0;
    for (size_t i = own.begin; i < own.end; i++) {
        size_t size = (size_t)system->elements[i]->shared_row_count;
        capacity += matrix_needs_lu(system->kind) ? size * size : size * (size + 1) / 2;
    }
    Arena scratch = {};
    EntryList list = {ARENA_ARRAY(&scratch, int, capacity), ARENA_ARRAY(&scratch, int, capacity),
                      ARENA_ARRAY(&scratch, double, matrix_get_width(system->kind) * capacity), 0};
    for (size_t i = own.begin; i < own.end; i++) {
        append_entries(system, system->elements[i], &list);
        free(system->elements[i]->schur);
        system->elements[i]->schur = nullptr;
    }
    int *block_starts = ARENA_ARRAY(&scratch, int, system->link_count + 1), block_count = 0;
    for (const ElementLink *link = system->links; link < system->links + system->link_count; link++)
        if (link->row_count > 0)
            block_starts[block_count++] = (int)link->offset + 1;
    block_starts[block_count] = (int)system->shared_row_count + 1;
    int *pivot_order = ARENA_ARRAY(&scratch, int, system->shared_row_count);
    multifrontal_get_pivot_order(system->fronts, pivot_order);
    pdec_sparse_matrix matrix = {.is_complex = matrix_get_width(system->kind) == 2,
                                 .is_symmetric = !matrix_needs_lu(system->kind),
                                 .block_count = block_count,
                                 .block_starts = block_starts,
                                 .pivot_order = pivot_order,
                                 .entry_count = list.count,
                                 .rows = list.rows,
                                 .columns = list.columns,
                                 .values = list.values};
    omp_set_num_threads(thread_pool_get_size(system->pool)); // for its BLAS
    bool succeeded = get_sparse_solver(system)->factor(factors, &matrix);
    omp_set_num_threads(1);
    arena_free(&scratch);
    return succeeded;
}

void distributed_traces_solve(const ElementSystem *system, void *factors, double *traces) {
    get_sparse_solver(system)->solve(factors, traces);
}

void distributed_traces_free(const ElementSystem *system, void *factors) {
    if (factors)
        get_sparse_solver(system)->free_factors(factors);
}
