// The sparse least-squares solver against LAPACK, on random systems over a grid of elements.
#include "runtime/linalg/distributed_traces.h"
#include "runtime/linalg/element_system.h"
#include "runtime/linalg/frontal_solver.h"
#include "support/random.h"
#include "tests/testing.h"

#include <lapacke.h>

enum { SIDE = 5, ELEMENT_COUNT = SIDE * SIDE };

static ElementSystem create_system(Arena *arena, ThreadPool *pool, Random *random) {
    ElementSystem system = {.pool = pool,
                            .elements = ARENA_ARRAY(arena, Element *, ELEMENT_COUNT),
                            .element_count = ELEMENT_COUNT,
                            .links = ARENA_ARRAY(arena, ElementLink, 2 * ELEMENT_COUNT)};
    for (int i = 0; i < ELEMENT_COUNT; i++) {
        int neighbours[] = {(i + 1) % ELEMENT_COUNT, (i + SIDE) % ELEMENT_COUNT};
        for (int k = 0; k < 2; k++)
            system.links[system.link_count++] =
                (ElementLink){{i, neighbours[k]}, 2 + (int)(random_bits(random) % 4), 0};
    }
    for (int i = 0; i < ELEMENT_COUNT; i++) {
        Element *element = system.elements[i] = ARENA_NEW(arena, Element);
        int *links = ARENA_ARRAY(arena, int, 4);
        element->column_count = 25 + (int)(random_bits(random) % 6);
        element->local_row_count = element->column_count - 2;
        element->links = links;
        for (int k = 0; k < system.link_count; k++)
            if (system.links[k].elements[0] == i || system.links[k].elements[1] == i) {
                links[element->link_count++] = k;
                element->shared_row_count += system.links[k].row_count;
            }
        int count = (element->local_row_count + element->shared_row_count) * element->column_count;
        element->jacobian = ARENA_ARRAY(arena, double, count);
        for (int k = 0; k < count; k++)
            element->jacobian[k] = random_normal(random);
    }
    element_system_index(&system);
    return system;
}

static void free_factors(ElementSystem *system) {
    for (int i = 0; i < system->element_count; i++)
        element_free_factors(system->elements[i]);
    element_system_free(system);
}

// The dense Jacobian, by columns. Checks the transpose against it.
static double *expand_jacobian(Arena *arena, const ElementSystem *system, const double *rows) {
    size_t m = element_system_count_rows(system), n = system->column_count;
    double *matrix = ARENA_ARRAY(arena, double, m *n), *unit = ARENA_ARRAY(arena, double, n);
    double *transposed = ARENA_ARRAY(arena, double, n);
    element_system_apply_transpose(system, rows, transposed);
    for (size_t j = 0; j < n; j++) {
        unit[j] = 1;
        element_system_apply(system, unit, matrix + j * m);
        unit[j] = 0;
        double expected = 0;
        for (size_t i = 0; i < m; i++)
            expected += matrix[i + j * m] * rows[i];
        assert_near(transposed[j], expected, 1e-12);
    }
    return matrix;
}

static void check_against_lapack(bool uses_qr, int thread_count) {
    Arena arena = {0};
    Random random = {7};
    ThreadPool *pool = thread_pool_create(thread_count, nullptr);
    ElementSystem system = create_system(&arena, pool, &random);
    system.uses_qr = uses_qr;
    int m = (int)element_system_count_rows(&system), n = (int)system.column_count;
    double *residual = ARENA_ARRAY(&arena, double, m), *actual = ARENA_ARRAY(&arena, double, n);
    for (int i = 0; i < m; i++)
        residual[i] = random_normal(&random);
    double *matrix = expand_jacobian(&arena, &system, residual),
           *expected = ARENA_COPY(&arena, double, residual, m);
    assert_int_equal(LAPACKE_dgels(LAPACK_COL_MAJOR, 'N', m, n, 1, matrix, m, expected, m), 0);
    assert_true(element_system_factor(&system));
    assert_int_equal(system.uses_qr, uses_qr);
    element_system_apply_transpose(&system, residual, actual);
    element_system_solve_normal(&system, actual);
    for (int i = 0; i < n; i++)
        assert_near(actual[i], expected[i], 1e-9);
    assert_true(element_system_minimise(&system, 1e-12, residual, actual));
    for (int i = 0; i < n; i++)
        assert_near(actual[i], -expected[i], 1e-9);
    free_factors(&system);
    thread_pool_destroy(pool);
    arena_free(&arena);
}

static void cholesky_matches_lapack(void **) {
    check_against_lapack(false, 1);
    check_against_lapack(false, 3);
}

static void qr_matches_lapack(void **) {
    check_against_lapack(true, 2);
}

typedef struct {
    MatrixKind kind;
    const ElementSystem *pattern;
} RandomMatrix;

// Random entries, with a dominant diagonal.
static void assemble_random_element(void *context, int index, double *matrix) {
    const RandomMatrix *source = context;
    const Element *element = source->pattern->elements[index];
    int size = element->column_count + element->shared_row_count,
        width = matrix_get_width(source->kind);
    Random random = {(uint64_t)index};
    for (int k = 0; k < size * size * width; k++) {
        int i = k / width % size, j = k / width / size;
        matrix[k] = i < j && !matrix_needs_lu(source->kind)
                        ? matrix[(j + i * size) * width + k % width]
                        : random_uniform(&random) + size * (i == j);
    }
}

// Subtracts the element's matrix times `solution` from `load`.
static void subtract_element(Arena *arena, RandomMatrix *source, int index, const double *solution,
                             double *load) {
    const ElementSystem *pattern = source->pattern;
    const Element *element = pattern->elements[index];
    size_t *entries = nullptr, size = 0, width = matrix_get_width(source->kind);
    for (int k = 0; k < element->column_count; k++)
        ARENA_PUSH(arena, size_t, entries, size) = width * (element->column_offset + k);
    for (int i = 0; i < element->link_count; i++)
        for (int k = 0; k < pattern->links[element->links[i]].row_count; k++)
            ARENA_PUSH(arena, size_t, entries, size) =
                width * (pattern->column_count + pattern->links[element->links[i]].offset + k);
    double *entry = ARENA_ARRAY(arena, double, size * size * width);
    assemble_random_element(source, index, entry);
    for (size_t k = 0; k < size * size; k++, entry += width) {
        const double *x = solution + entries[k / size];
        double *y = load + entries[k % size];
        y[0] -= entry[0] * x[0] - (width == 2 ? entry[1] * x[1] : 0);
        if (width == 2)
            y[1] -= entry[0] * x[1] + entry[1] * x[0];
    }
}

static void frontal_solver_leaves_no_residual(void **) {
    Arena arena = {0};
    Random random = {3};
    ThreadPool *pool = thread_pool_create(2, nullptr);
    ElementSystem pattern = create_system(&arena, pool, &random);
    FrontalSolver *solver = frontal_solver_create(&pattern);
    for (MatrixKind kind = MATRIX_POSITIVE_DEFINITE; kind <= MATRIX_SADDLE_POINT; kind++) {
        RandomMatrix source = {kind, &pattern};
        size_t count = (pattern.column_count + pattern.shared_row_count) * matrix_get_width(kind);
        double *load = ARENA_ARRAY(&arena, double, count);
        for (size_t i = 0; i < count; i++)
            load[i] = random_normal(&random);
        double *solution = ARENA_COPY(&arena, double, load, count);
        if (kind == MATRIX_REAL)
            assert_false(frontal_solver_factor(solver, MATRIX_POSITIVE_DEFINITE,
                                               assemble_random_element, &source));
        assert_true(frontal_solver_factor(solver, kind, assemble_random_element, &source));
        frontal_solver_solve(solver, solution);
        for (int i = 0; i < pattern.element_count; i++)
            subtract_element(&arena, &source, i, solution, load);
        for (size_t i = 0; i < count; i++)
            assert_near(load[i], 0, 1e-12);
    }
    frontal_solver_free(solver);
    thread_pool_destroy(pool);
    arena_free(&arena);
}

static void ranks_divide_the_elements_by_their_work(void **) {
    Element large = {.column_count = 2000}, small = {.column_count = 1000};
    Element *elements[17] = {&large};
    for (size_t i = 1; i < COUNT_OF(elements); i++)
        elements[i] = &small;
    static const size_t ends[] = {0, 1, 9, 17};
    for (int rank = 0; rank < 3; rank++) {
        ElementSystem system = {.pool =
                                    thread_pool_create(1, &(Communicator){.rank = rank, .size = 3}),
                                .elements = elements,
                                .element_count = COUNT_OF(elements),
                                .link_count = 1};
        Range own = element_system_get_own_range(&system);
        assert_int_equal(own.begin, ends[rank]);
        assert_int_equal(own.end, ends[rank + 1]);
        thread_pool_destroy(system.pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frontal_solver_leaves_no_residual),
        cmocka_unit_test(ranks_divide_the_elements_by_their_work),
        cmocka_unit_test(cholesky_matches_lapack),
        cmocka_unit_test(qr_matches_lapack),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
