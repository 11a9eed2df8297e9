#include "runtime/linalg/frontal_solver.h"

#include "runtime/linalg/distributed_traces.h"
#include "runtime/linalg/multifrontal.h"
#include "runtime/linalg/partial_cholesky.h"
#include "runtime/linalg/partial_lu.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Relative to the geometric mean of the two diagonal entries.
static constexpr double SYMMETRY_TOLERANCE = 1e-8;

// The lists of entries, the sparse solver's workspace and uneven shares take this much more memory.
static constexpr double DISTRIBUTED_OVERHEAD = 2;

// An element's `triangle` holds its factored panel.
struct FrontalSolver {
    Arena arena;
    ElementSystem system;
    MatrixKind element_kind;
    int max_size; // of an element
    bool is_distributed;
    Range own;     // of the elements
    void *factors; // of the distributed traces
    ElementAssembler *assemble;
    void *context;
    atomic_bool failed;
};

static int get_size(const Element *element) {
    return element->column_count + element->shared_row_count;
}

FrontalSolver *frontal_solver_create(const ElementSystem *pattern) {
    Arena arena = {0};
    FrontalSolver *solver = ARENA_NEW(&arena, FrontalSolver);
    solver->system = *pattern;
    solver->system.elements = ARENA_ARRAY(&arena, Element *, pattern->element_count);
    for (int i = 0; i < pattern->element_count; i++) {
        solver->system.elements[i] = ARENA_COPY(&arena, Element, pattern->elements[i], 1);
        if (get_size(pattern->elements[i]) > solver->max_size)
            solver->max_size = get_size(pattern->elements[i]);
    }
    solver->system.fronts = multifrontal_create(&solver->system);
    solver->is_distributed = element_system_is_distributed(pattern);
    solver->own = element_system_get_own_range(pattern);
    solver->arena = arena;
    return solver;
}

void frontal_solver_free(FrontalSolver *solver) {
    if (!solver)
        return;
    for (int i = 0; i < solver->system.element_count; i++)
        element_free_factors(solver->system.elements[i]);
    distributed_traces_free(&solver->system, solver->factors);
    multifrontal_free(solver->system.fronts);
    Arena arena = solver->arena;
    arena_free(&arena);
}

double frontal_solver_estimate_bytes(const FrontalSolver *solver, MatrixKind kind) {
    double count = 0;
    for (int i = 0; i < solver->system.element_count; i++)
        count += pow(get_size(solver->system.elements[i]), 2);
    return count * matrix_get_width(kind) * sizeof(double) +
           multifrontal_estimate_bytes(solver->system.fronts, kind);
}

double frontal_solver_get_memory_share(const FrontalSolver *solver) {
    return solver->is_distributed
               ? DISTRIBUTED_OVERHEAD / thread_pool_get_rank_count(solver->system.pool)
               : 1;
}

static bool is_symmetric(const double *matrix, size_t size, size_t width) {
    double *roots = matrix_allocate(size, false);
    for (size_t i = 0; i < size; i++) {
        const double *diagonal = matrix + i * (size + 1) * width;
        roots[i] = sqrt(SYMMETRY_TOLERANCE * (fabs(diagonal[0]) + fabs(diagonal[width - 1])));
    }
    bool is_equal = true;
    for (size_t j = 0; j < size && is_equal; j++)
        for (size_t i = j + 1; i < size; i++) {
            const double *lower = matrix + (i + j * size) * width,
                         *upper = matrix + (j + i * size) * width;
            is_equal &= fabs(lower[0] - upper[0]) + fabs(lower[width - 1] - upper[width - 1]) <=
                        roots[i] * roots[j];
        }
    free(roots);
    return is_equal;
}

static bool condense_element(const FrontalSolver *solver, Element *element, const double *matrix) {
    MatrixKind kind = solver->element_kind;
    int size = get_size(element), pivot_count = element->column_count;
    size_t width = (size_t)matrix_get_width(kind), k = (size_t)pivot_count * width,
           n = (size_t)size * width;
    size_t m = (size_t)element->shared_row_count, panel_count = n * (size_t)pivot_count;
    double *panel = element->triangle =
        matrix_allocate(front_count_panel_values(size, pivot_count, kind), false);
    double *update = element->schur = matrix_allocate(m * (n - k), false);
    memcpy(panel, matrix, panel_count * sizeof *matrix);
    for (size_t j = 0; j < m; j++) {
        const double *column = matrix + panel_count + j * n;
        if (matrix_needs_lu(kind))
            memcpy(panel + panel_count + j * k, column, k * sizeof *matrix);
        memcpy(update + j * (n - k), column + k, (n - k) * sizeof *matrix);
    }
    FrontMatrix front = {panel, update, size, pivot_count, (int)width};
    if (!matrix_needs_lu(kind))
        return is_symmetric(matrix, (size_t)size, width) && front_factor_cholesky(front, nullptr);
    return lu_front_factor(front, nullptr) &&
           (kind == solver->system.kind || is_symmetric(update, m, width));
}

static void factor_element(void *context, int task_index, int thread) {
    FrontalSolver *solver = context;
    int index = (int)solver->own.begin + task_index;
    Element *element = solver->system.elements[index];
    element_free_factors(element);
    if (solver->failed || thread_pool_poll_cancelled(solver->system.pool, thread)) {
        solver->failed = true;
        return;
    }
    size_t size = (size_t)get_size(element);
    double *matrix =
        matrix_allocate(size * size * (size_t)matrix_get_width(solver->element_kind), true);
    solver->assemble(solver->context, index, matrix);
    if (!condense_element(solver, element, matrix))
        solver->failed = true;
    free(matrix);
}

// The work counts as on one rank, so that the solver refines alike on any number.
static bool factor_traces(FrontalSolver *solver) {
    ElementSystem *system = &solver->system;
    if (!solver->is_distributed)
        return multifrontal_factor(system->fronts);
    thread_pool_add_flops(system->pool, multifrontal_count_flops(system->fronts));
    return distributed_traces_factor(system, &solver->factors);
}

bool frontal_solver_factor(FrontalSolver *solver, MatrixKind kind, ElementAssembler *assemble,
                           void *context) {
    ElementSystem *system = &solver->system;
    system->kind = kind == MATRIX_SADDLE_POINT ? MATRIX_POSITIVE_DEFINITE : kind;
    solver->element_kind = kind == MATRIX_SADDLE_POINT ? MATRIX_REAL : kind;
    solver->assemble = assemble;
    solver->context = context;
    solver->failed = false;
    thread_pool_run_tasks(system->pool, (int)(solver->own.end - solver->own.begin), factor_element,
                          solver);
    double failure_count = solver->failed;
    element_system_sum_over_ranks(system, &failure_count, 1);
    bool succeeded = failure_count == 0 && factor_traces(solver);
    for (int i = 0; i < system->element_count; i++) {
        Element *element = system->elements[i];
        if (failure_count == 0)
            thread_pool_add_flops(
                system->pool,
                front_count_flops(get_size(element), element->column_count, solver->element_kind));
        free(element->schur);
        element->schur = nullptr;
    }
    return succeeded;
}

static void substitute_element(const FrontalSolver *solver, const Element *element, bool is_forward,
                               double *vector, double *local) {
    const ElementSystem *system = &solver->system;
    size_t width = (size_t)matrix_get_width(system->kind);
    for (int is_scatter = 0; is_scatter < 2; is_scatter++) {
        double *part = local;
        for (int i = -1; i < element->link_count; i++) {
            const ElementLink *link = i < 0 ? nullptr : &system->links[element->links[i]];
            double *global = vector + width * (link ? system->column_count + link->offset
                                                    : element->column_offset);
            size_t count = width * (size_t)(link ? link->row_count : element->column_count);
            memcpy(is_scatter ? global : part, is_scatter ? part : global, count * sizeof *part);
            part += count;
        }
        if (!is_scatter)
            front_substitute(element->triangle, get_size(element), element->column_count,
                             solver->element_kind, is_forward, local);
    }
}

// Leaves this rank's summand of the vector: its own elements, and on rank 0 the links.
static void clear_other_ranks(const FrontalSolver *solver, size_t width, double *vector) {
    const ElementSystem *system = &solver->system;
    for (size_t i = 0; i < (size_t)system->element_count; i++)
        if (i < solver->own.begin || i >= solver->own.end)
            memset(vector + width * system->elements[i]->column_offset, 0,
                   width * (size_t)system->elements[i]->column_count * sizeof *vector);
    if (thread_pool_get_rank(system->pool) > 0)
        memset(vector + width * system->column_count, 0,
               width * system->shared_row_count * sizeof *vector);
}

void frontal_solver_solve(const FrontalSolver *solver, double *vector) {
    const ElementSystem *system = &solver->system;
    size_t width = (size_t)matrix_get_width(system->kind);
    double *local = matrix_allocate(2 * (size_t)solver->max_size, false);
    double *traces = vector + width * system->column_count;
    if (solver->is_distributed)
        clear_other_ranks(solver, width, vector);
    for (size_t i = solver->own.begin; i < solver->own.end; i++)
        substitute_element(solver, system->elements[i], true, vector, local);
    if (solver->is_distributed)
        distributed_traces_solve(system, solver->factors, traces);
    else
        multifrontal_solve(system->fronts, traces);
    for (size_t i = solver->own.begin; i < solver->own.end; i++)
        substitute_element(solver, system->elements[i], false, vector, local);
    element_system_sum_over_ranks(system, vector, width * system->column_count);
    free(local);
}
