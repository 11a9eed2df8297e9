// The operations of a ResidualEvaluator against finite differences and against each other.
#include "backend/cpu/jit.h"
#include "runtime/evaluator/jacobian_scan.h"
#include "runtime/objective/objective.h"
#include "tests/runtime/solve_fixture.h"

#include <cblas.h>

// Vector terms, a single point, an unknown and an integral. No point count fills its last tile.
static const char PROBLEM[] = "domain x in [0, 1], y in [0, 2]; field u, v; unknown k = 2\n"
                              "(u_xx + k*u*v, v_y - sin(u), u_x*v) = (1, x, y)\n"
                              "u = integral(v(s, y)^2, s, 0, 1) on x = 0\n"
                              "v = k^2 at x = 0 and y = 1";

typedef struct {
    Model *model;
    Jit *jit;
    SolveRequest request;
    SolveContext context;
    Diagnostics diagnostics;
    Objective *objective;
    ResidualEvaluator *evaluator;
    const BatchList *batches;
    int row_count, parameter_count;
    Random random;
} EvaluatorFixture;

static double *make_vector(int count) {
    return ARENA_ARRAY(scratch_arena(), double, count);
}

static double *make_random_vector(EvaluatorFixture *fixture, int count) {
    double *vector = make_vector(count);
    for (int i = 0; i < count; i++)
        vector[i] = random_normal(&fixture->random);
    return vector;
}

static void open_fixture(EvaluatorFixture *fixture) {
    *fixture = (EvaluatorFixture){.model = compile_model(PROBLEM)};
    fixture->jit = jit_create_for_training(fixture->model->problem, nullptr);
    fixture->request = (SolveRequest){.info = &fixture->model->problem->info,
                                      .kernels = jit_get_source(fixture->jit),
                                      .threads = 3};
    assert_true(context_start(&fixture->context, scratch_arena(), &fixture->request, INFINITY,
                              &fixture->diagnostics));
    KernelRequest request = {{NETWORK_GATED, 2, 5, ACTIVATION_TANH, 0}, PRECISION_F64, true, true};
    fixture->objective = objective_create(&fixture->context, request, nullptr, (Random){1});
    assert_non_null(fixture->objective);
    Sampling sampling = {.counts = {[TERM_PDE] = 151, [TERM_BC] = 37}};
    assert_true(objective_draw_points(fixture->objective, &fixture->objective->batches, sampling,
                                      (Random){2}));
    fixture->evaluator = fixture->objective->evaluator;
    fixture->batches = &fixture->objective->batches;
    fixture->row_count = (int)fixture->batches->row_count;
    fixture->parameter_count = (int)evaluator_get_parameter_count(fixture->evaluator);
    assert_int_equal(fixture->row_count, 3 * 151 + 37 + 1);
}

static void close_fixture(EvaluatorFixture *fixture) {
    objective_free(fixture->objective);
    context_finish(&fixture->context);
    jit_free(fixture->jit);
    diagnostics_free(&fixture->diagnostics);
    pdec_model_free(fixture->model);
}

static double *differentiate_residuals(EvaluatorFixture *fixture, const double *direction) {
    constexpr double STEP = 1e-6;
    ResidualEvaluator *evaluator = fixture->evaluator;
    double *start = evaluator_copy_parameters(evaluator, scratch_arena());
    double *difference = make_vector(fixture->row_count);
    for (int sign = -1; sign <= 1; sign += 2) {
        cblas_daxpy(fixture->parameter_count, sign * STEP, direction, 1, evaluator->weights, 1);
        evaluator_commit_parameters(evaluator);
        cblas_daxpy(
            fixture->row_count, sign / (2 * STEP),
            objective_compute_residuals(fixture->objective, fixture->batches, scratch_arena()), 1,
            difference, 1);
        evaluator_set_parameters(evaluator, start);
    }
    return difference;
}

static void jacobian_and_transpose_products_match_finite_differences(void **) {
    EvaluatorFixture fixture;
    open_fixture(&fixture);
    for (int trial = 0; trial < 3; trial++) {
        const double *direction = make_random_vector(&fixture, fixture.parameter_count);
        const double *expected = differentiate_residuals(&fixture, direction);
        double *actual = make_vector(fixture.row_count);
        evaluator_apply_jacobian(fixture.evaluator, fixture.batches, direction, actual);
        for (int i = 0; i < fixture.row_count; i++)
            assert_near(actual[i], expected[i], 1e-6 * (1 + fabs(expected[i])));

        const double *vector = make_random_vector(&fixture, fixture.row_count);
        double *product = make_vector(fixture.parameter_count);
        evaluator_apply_transpose(fixture.evaluator, fixture.batches, vector, product);
        assert_near(cblas_ddot(fixture.parameter_count, product, 1, direction, 1),
                    cblas_ddot(fixture.row_count, vector, 1, expected, 1),
                    1e-7 * cblas_dnrm2(fixture.row_count, expected, 1));
    }
    close_fixture(&fixture);
}

typedef struct {
    double *values; // by columns
    size_t row_count, column_count;
} JacobianCopy;

static void copy_block(void *context, JacobianBlock block) {
    const JacobianCopy *copy = context;
    for (size_t j = 0; j < copy->column_count; j++)
        memcpy(copy->values + j * copy->row_count + block.rows.begin,
               block.values + j * block.stride,
               (block.rows.end - block.rows.begin) * sizeof(double));
}

static void jacobian_blocks_match_products_and_row_norms(void **) {
    EvaluatorFixture fixture;
    open_fixture(&fixture);
    int m = fixture.row_count;
    int n = fixture.parameter_count;
    const double *scales = make_random_vector(&fixture, m);
    JacobianCopy copy = {make_vector(m * n), (size_t)m, (size_t)n};
    JacobianBuffer buffer = {};
    assert_true(
        jacobian_scan(fixture.evaluator, fixture.batches, scales, 100, &buffer, copy_block, &copy));
    jacobian_buffer_free(&buffer);
    const double *direction = make_random_vector(&fixture, n);
    double *product = make_vector(m);
    double *squares = make_vector(2 * m);
    evaluator_apply_jacobian(fixture.evaluator, fixture.batches, direction, product);
    evaluator_compute_row_norms(fixture.evaluator, fixture.batches, squares);
    for (int i = 0; i < m; i++) {
        const double *row = copy.values + i;
        assert_near(cblas_ddot(n, row, m, direction, 1), scales[i] * product[i], 1e-10);
        assert_near(cblas_dnrm2(n - 1, row, m), fabs(scales[i]) * sqrt(squares[i]), 1e-10);
        assert_near(fabs(row[(n - 1) * m]), fabs(scales[i]) * sqrt(squares[m + i]), 1e-10);
    }
    close_fixture(&fixture);
}

static void column_mask_keeps_the_selected_columns(void **) {
    EvaluatorFixture fixture;
    open_fixture(&fixture);
    bool *mask = ARENA_ARRAY(scratch_arena(), bool, fixture.parameter_count);
    double *direction = make_random_vector(&fixture, fixture.parameter_count);
    for (int i = 0; i < fixture.parameter_count; i++) {
        mask[i] = random_uniform(&fixture.random) < 0.3;
        direction[i] *= mask[i];
    }
    const double *expected = differentiate_residuals(&fixture, direction);
    double *actual = make_vector(fixture.row_count);
    fixture.evaluator->column_mask = mask;
    evaluator_apply_jacobian(fixture.evaluator, fixture.batches, direction, actual);
    for (int i = 0; i < fixture.row_count; i++)
        assert_near(actual[i], expected[i], 1e-6 * (1 + fabs(expected[i])));
    close_fixture(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(jacobian_and_transpose_products_match_finite_differences),
        scratch_test(column_mask_keeps_the_selected_columns),
        scratch_test(jacobian_blocks_match_products_and_row_norms),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
