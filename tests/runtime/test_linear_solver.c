// The dense factorisation against LAPACK, on an evaluator whose Jacobian is a given matrix.
#include "runtime/evaluator/jacobian_scan.h"
#include "runtime/linalg/dense_solver.h"
#include "support/random.h"
#include "tests/testing.h"

#include <cblas.h>
#include <lapacke.h>

typedef struct {
    ResidualEvaluator evaluator;
    Layout layout;
    Kernel kernel;
    Batch batch;
    BatchList batches;
    int row_count, column_count;
    double *jacobian; // by columns
    double *row_scales;
    LinearSolver *solver;
    Arena arena;
    Random random;
} MatrixFixture;

static void copy_jacobian(ResidualEvaluator *evaluator, const BatchList *, const double *row_scales,
                          JacobianBlock block) {
    const MatrixFixture *fixture = (const MatrixFixture *)evaluator;
    for (size_t j = 0; j < (size_t)fixture->column_count; j++)
        for (size_t i = block.rows.begin; i < block.rows.end; i++)
            block.values[j * block.stride + i - block.rows.begin] =
                row_scales[i] * fixture->jacobian[j * (size_t)fixture->row_count + i];
}

static const ResidualOps MATRIX_OPS = {.compute_jacobian = copy_jacobian};

static double *make_random_vector(MatrixFixture *fixture, int count) {
    double *vector = ARENA_ARRAY(&fixture->arena, double, count);
    for (int i = 0; i < count; i++)
        vector[i] = random_normal(&fixture->random);
    return vector;
}

static void open_fixture(MatrixFixture *fixture, int row_count, int column_count, int threads) {
    *fixture = (MatrixFixture){.evaluator = {.ops = &MATRIX_OPS,
                                             .thread_pool = thread_pool_create(threads, nullptr),
                                             .layout = &fixture->layout},
                               .layout.trained_count = (size_t)column_count,
                               .kernel.output_count = 1,
                               .batch = {.kernel = &fixture->kernel, .count = (size_t)row_count},
                               .row_count = row_count,
                               .column_count = column_count};
    fixture->batches = batch_list_wrap(&fixture->batch);
    fixture->jacobian = make_random_vector(fixture, row_count * column_count);
    fixture->row_scales = make_random_vector(fixture, row_count);
    fixture->solver = DENSE_SOLVER_OPS.create(&fixture->evaluator);
}

static void close_fixture(MatrixFixture *fixture) {
    linear_solver_destroy(fixture->solver);
    thread_pool_destroy(fixture->evaluator.thread_pool);
    arena_free(&fixture->arena);
}

// The first `column_count` columns of the scaled Jacobian, then `extra_rows` rows of 0.
static double *copy_scaled_matrix(MatrixFixture *fixture, int column_count, int extra_rows) {
    int stride = fixture->row_count + extra_rows;
    double *matrix = ARENA_ARRAY(&fixture->arena, double, stride *column_count);
    for (int j = 0; j < column_count; j++)
        for (int i = 0; i < fixture->row_count; i++)
            matrix[j * stride + i] =
                fixture->row_scales[i] * fixture->jacobian[j * fixture->row_count + i];
    return matrix;
}

// The minimiser of |A x - b|^2 + damping |x|^2, by LAPACK's QR.
static double *solve_by_qr(MatrixFixture *fixture, int column_count, double damping,
                           const double *b) {
    int stride = fixture->row_count + column_count;
    double *matrix = copy_scaled_matrix(fixture, column_count, column_count);
    for (int j = 0; j < column_count; j++)
        matrix[j * stride + fixture->row_count + j] = sqrt(damping);
    double *x = ARENA_ARRAY(&fixture->arena, double, stride);
    memcpy(x, b, (size_t)fixture->row_count * sizeof *b);
    assert_int_equal(
        LAPACKE_dgels(LAPACK_COL_MAJOR, 'N', stride, column_count, 1, matrix, stride, x, stride),
        0);
    return x;
}

static double *solve_by_factor(MatrixFixture *fixture, double damping, const double *b) {
    int m = fixture->row_count;
    int n = fixture->column_count;
    assert_true(linear_solver_factor(fixture->solver, damping));
    double *y = ARENA_COPY(&fixture->arena, double, b, m);
    double *x = ARENA_ARRAY(&fixture->arena, double, n);
    if (fixture->solver->is_dual)
        linear_solver_solve(fixture->solver, y);
    cblas_dgemv(CblasColMajor, CblasTrans, m, n, 1, copy_scaled_matrix(fixture, n, 0), m, y, 1, 0,
                x, 1);
    if (!fixture->solver->is_dual)
        linear_solver_solve(fixture->solver, x);
    return x;
}

static void assemble(MatrixFixture *fixture, LinearSystem system) {
    system.batches = &fixture->batches;
    system.row_scales = fixture->row_scales;
    assert_true(linear_solver_assemble(fixture->solver, &system));
}

static void every_form_matches_qr(void **) {
    static const struct {
        int row_count, column_count, threads;
        bool is_two_pass;
    } cases[] = {{1, 1, 1, false},     {9, 5, 2, false},     {5, 9, 2, false},
                 {900, 257, 3, false}, {257, 400, 3, false}, {500, 128, 1, false},
                 {900, 300, 3, true},  {40, 70, 1, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        MatrixFixture fixture;
        open_fixture(&fixture, cases[i].row_count, cases[i].column_count, cases[i].threads);
        assemble(&fixture, (LinearSystem){.is_two_pass = cases[i].is_two_pass});
        assert_int_equal(fixture.solver->is_dual,
                         fixture.row_count < fixture.column_count && !cases[i].is_two_pass);
        assert_int_equal(fixture.solver->is_two_pass, cases[i].is_two_pass);
        double norm = cblas_dnrm2(fixture.row_count * fixture.column_count,
                                  copy_scaled_matrix(&fixture, fixture.column_count, 0), 1);
        assert_near(fixture.solver->trace, norm * norm, 1e-12 * norm * norm);
        const double *b = make_random_vector(&fixture, fixture.row_count);
        const double dampings[] = {0.5, 30};
        for (size_t k = 0; k < COUNT_OF(dampings); k++) {
            const double *actual = solve_by_factor(&fixture, dampings[k], b);
            const double *expected = solve_by_qr(&fixture, fixture.column_count, dampings[k], b);
            for (int j = 0; j < fixture.column_count; j++)
                assert_near(actual[j], expected[j], 1e-9);
        }
        close_fixture(&fixture);
    }
}

static void restricted_system_matches_qr_of_its_columns(void **) {
    MatrixFixture fixture;
    open_fixture(&fixture, 50, 8, 2);
    const size_t columns[] = {1, 4, 7};
    assemble(&fixture, (LinearSystem){.columns = columns, .column_count = COUNT_OF(columns)});
    const double *b = make_random_vector(&fixture, 50);
    const double *actual = solve_by_factor(&fixture, 0.1, b);
    for (size_t j = 0; j < COUNT_OF(columns); j++)
        memcpy(fixture.jacobian + 50 * j, fixture.jacobian + 50 * columns[j], 50 * sizeof(double));
    const double *expected = solve_by_qr(&fixture, COUNT_OF(columns), 0.1, b);
    for (int j = 0; j < 8; j++)
        assert_near(actual[j], j % 3 == 1 ? expected[j / 3] : 0, 1e-12);
    close_fixture(&fixture);
}

static double compute_max_residual(MatrixFixture *fixture, const double *x, const double *b) {
    int m = fixture->row_count;
    double *residual = ARENA_COPY(&fixture->arena, double, b, m);
    cblas_dgemv(CblasColMajor, CblasNoTrans, m, fixture->column_count, -1, fixture->jacobian, m, x,
                1, 1, residual, 1);
    return fabs(residual[cblas_idamax(m, residual, 1)]);
}

// Monomials on [0, 1] have a Gram matrix that is singular to rounding.
static void two_passes_resolve_an_ill_conditioned_fit(void **) {
    constexpr int POINT_COUNT = 500;
    constexpr int DEGREE_COUNT = 40;
    MatrixFixture fixture;
    open_fixture(&fixture, POINT_COUNT, DEGREE_COUNT, 2);
    double b[POINT_COUNT];
    for (int i = 0; i < POINT_COUNT; i++) {
        double x = (double)i / (POINT_COUNT - 1);
        b[i] = sin(3 * x);
        fixture.row_scales[i] = 1;
        for (int j = 0; j < fixture.column_count; j++)
            fixture.jacobian[j * POINT_COUNT + i] = pow(x, j);
    }
    assemble(&fixture, (LinearSystem){});
    double trace = fixture.solver->trace;
    assert_false(linear_solver_factor(fixture.solver, 1e-24 * trace));
    const double *x = solve_by_factor(&fixture, 1e-15 * trace, b);
    assert_true(compute_max_residual(&fixture, x, b) > 1e-8);

    assemble(&fixture, (LinearSystem){.is_two_pass = true});
    assert_true(linear_solver_factor(fixture.solver, 1e-24 * trace));
    double direct[DEGREE_COUNT] = {}, whitened[DEGREE_COUNT];
    linear_solver_solve_rows(fixture.solver, b, direct, whitened);
    assert_near(compute_max_residual(&fixture, direct, b), 0, 1e-11);
    // The Taylor coefficients have a norm of 5.8. Rounding errors in A^T b would add far more.
    assert_near(cblas_dnrm2(DEGREE_COUNT, direct, 1), 5.8, 0.2);
    assert_near(cblas_dnrm2(DEGREE_COUNT, whitened, 1), cblas_dnrm2(POINT_COUNT, b, 1), 1e-9);

    // Through A^T b, a second solve must correct the first, as a later Gauss-Newton step does.
    cblas_dgemv(CblasColMajor, CblasNoTrans, POINT_COUNT, fixture.column_count, -1,
                fixture.jacobian, POINT_COUNT, x, 1, 1, b, 1);
    assert_near(compute_max_residual(&fixture, solve_by_factor(&fixture, 1e-24 * trace, b), b), 0,
                1e-11);
    close_fixture(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_matches_qr),
        cmocka_unit_test(restricted_system_matches_qr_of_its_columns),
        cmocka_unit_test(two_passes_resolve_an_ill_conditioned_fit),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
