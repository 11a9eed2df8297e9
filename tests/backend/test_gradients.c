// Gradients and Jacobians against finite differences, and against each other.
#include "runtime/optim/adam.h"
#include "tests/backend/cases.h"
#include "tests/backend/kernel_fixture.h"

static const double STEP = 1e-6;

static double *make_random_direction(KernelFixture *fixture, uint64_t name) {
    Random random = random_branch((Random){fixture->seed}, name);
    size_t count = evaluator_get_parameter_count(fixture->objective->evaluator);
    double *direction = ARENA_ARRAY(&fixture->arena, double, count);
    for (size_t i = 0; i < count; i++)
        direction[i] = random_normal(&random) / sqrt((double)count);
    return direction;
}

static double *compute_shifted_residuals(KernelFixture *fixture, const double *direction,
                                         double length) {
    ResidualEvaluator *evaluator = fixture->objective->evaluator;
    size_t count = evaluator_get_parameter_count(evaluator);
    double *start = ARENA_COPY(&fixture->arena, double, evaluator->weights, count);
    for (size_t i = 0; i < count; i++)
        evaluator->weights[i] += length * direction[i];
    evaluator_commit_parameters(evaluator);
    double *rows = ARENA_ARRAY(&fixture->arena, double, fixture->objective->batches.row_count);
    evaluator_compute_residuals(evaluator, &fixture->objective->batches, rows);
    evaluator_set_parameters(evaluator, start);
    return rows;
}

static void check_loss_gradient(KernelFixture *fixture) {
    Objective *objective = fixture->objective;
    size_t count = evaluator_get_parameter_count(objective->evaluator);
    double *losses = ARENA_ARRAY(&fixture->arena, double, objective->batches.count);
    double *gradient = ARENA_ARRAY(&fixture->arena, double, count);
    assert_true(evaluator_compute_gradient(objective->evaluator, &objective->batches,
                                           objective->norm, losses));
    evaluator_read_gradient(objective->evaluator, gradient);
    for (uint64_t name = 0; name < 3; name++) {
        const double *direction = make_random_direction(fixture, name);
        double derivative = 0;
        double size = 0;
        for (size_t i = 0; i < count; i++) {
            derivative += gradient[i] * direction[i];
            size += fabs(gradient[i] * direction[i]);
        }
        double forward =
            objective_compute_losses(objective, &objective->batches,
                                     compute_shifted_residuals(fixture, direction, STEP), nullptr);
        double backward =
            objective_compute_losses(objective, &objective->batches,
                                     compute_shifted_residuals(fixture, direction, -STEP), nullptr);
        assert_near(derivative, (forward - backward) / (2 * STEP), 1e-6 * size + 1e-9 * forward);
    }
}

static double *compute_dense_jacobian(KernelFixture *fixture) {
    const BatchList *batches = &fixture->objective->batches;
    size_t rows = batches->row_count;
    size_t size = rows * evaluator_get_parameter_count(fixture->objective->evaluator);
    double *row_scales = ARENA_ARRAY(&fixture->arena, double, rows);
    double *block = ARENA_ARRAY(&fixture->arena, double, size);
    for (size_t i = 0; i < size; i++)
        block[i] = NAN;
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        for (size_t row = 0; row < batch_get_row_count(batch); row++)
            row_scales[batch->first_row + row] = batch->quadrature_weights[row] > 0;
    }
    evaluator_compute_jacobian(fixture->objective->evaluator, batches, row_scales,
                               (JacobianBlock){{0, rows}, block, rows});
    return block;
}

static void check_jacobian(KernelFixture *fixture) {
    const BatchList *batches = &fixture->objective->batches;
    const double *block = compute_dense_jacobian(fixture);
    const double *direction = make_random_direction(fixture, 0);
    const double *forward = compute_shifted_residuals(fixture, direction, STEP);
    const double *backward = compute_shifted_residuals(fixture, direction, -STEP);
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        size_t outputs = (size_t)batch->kernel->output_count;
        for (size_t k = 0; k < batch->count * outputs; k++) {
            size_t row = batch->first_row + batch_get_row(batch, k / outputs, (int)(k % outputs));
            double derivative = 0;
            for (size_t i = 0; i < evaluator_get_parameter_count(fixture->objective->evaluator);
                 i++)
                derivative += block[i * batches->row_count + row] * direction[i];
            assert_near(derivative, (forward[row] - backward[row]) / (2 * STEP),
                        1e-6 * (1 + fabs(derivative) + fabs(forward[row])));
        }
    }
}

static void check_gradient_and_jacobian(KernelFixture *fixture) {
    check_loss_gradient(fixture);
    check_jacobian(fixture);
}

// Finite differences say little in float32, but the two reverse products share no layout.
static void check_gradient_is_column_sum(KernelFixture *fixture) {
    const BatchList *batches = &fixture->objective->batches;
    size_t count = evaluator_get_parameter_count(fixture->objective->evaluator);
    const double *block = compute_dense_jacobian(fixture);
    double *gradient = ARENA_ARRAY(&fixture->arena, double, count);
    const Batch *batch = &batches->items[0];
    evaluator_apply_transpose(fixture->objective->evaluator, batches, batch->quadrature_weights,
                              gradient);
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        double size = 0;
        for (size_t row = 0; row < batches->row_count; row++) {
            sum += batch->quadrature_weights[row] * block[i * batches->row_count + row];
            size += fabs(batch->quadrature_weights[row] * block[i * batches->row_count + row]);
        }
        assert_near(gradient[i], sum, 1e-3 * size + 1e-6);
    }
}

static void test_random_equations_and_networks([[maybe_unused]] void **state) {
    static const char *const processors[] = {nullptr, "x86-64-v3", "x86-64"};
    int run_count = 0;
    for (uint64_t seed = 0; seed < 18; seed++) {
        Arena arena = {0};
        Random random = {seed + 100};
        bool is_float32 = seed % 2;
        KernelFixture fixture = {
            .text = arena_format(&arena, "domain x in [-1, 2], y in [0, 1]; field u, v\n%s = u + v",
                                 make_random_residual(&arena, &random, 3, 3)),
            .request = {make_random_architecture(&random, 52),
                        is_float32 ? PRECISION_F32 : PRECISION_F64, true, true},
            .cpu = processors[seed % COUNT_OF(processors)],
            .point_count = 21,
            .seed = seed,
            .check = is_float32 ? check_gradient_is_column_sum : check_gradient_and_jacobian};
        run_count += kernel_fixture_run(&fixture);
        arena_free(&arena);
    }
    assert_true(run_count >= 6);
}

static void test_every_kind_of_network_call([[maybe_unused]] void **state) {
    for (size_t i = 0; i < COUNT_OF(NETWORK_CALL_CASES); i++)
        assert_true(kernel_fixture_run(&(KernelFixture){
            .text = NETWORK_CALL_CASES[i],
            .request = {{NETWORK_GATED, 2, 7, ACTIVATION_TANH, 0}, PRECISION_F64, true, true},
            .point_count = 11,
            .check = check_gradient_and_jacobian}));
}

// The layers that read the inputs skip their zero channels.
static void test_sparse_inputs([[maybe_unused]] void **state) {
    for (int kind = NETWORK_GATED; kind <= NETWORK_MLP; kind++)
        assert_true(kernel_fixture_run(&(KernelFixture){
            .text = "domain x[6] in [0, 1]; time t in [0, 1]; periodic t; field u\n"
                    "u_t = laplace(u); dn(u) = u on boundary; u_t = 1; u = 0",
            .request = {{(NetworkKind)kind, 2, 7, ACTIVATION_TANH, 0}, PRECISION_F64, true, true},
            .point_count = 9,
            .check = check_gradient_and_jacobian}));
}

static void check_every_norm_and_weighting(KernelFixture *fixture) {
    Objective *objective = fixture->objective;
    for (int norm = NORM_MSE; norm <= NORM_HUBER; norm++)
        for (int scheme = WEIGHTING_FIXED; scheme <= WEIGHTING_GRADIENT; scheme++) {
            objective->norm = (LossNorm){(Norm)norm, 0.5};
            LossWeighting weighting = loss_weighting_create(&fixture->arena, (Weighting)scheme, 100,
                                                            objective->batches.count);
            size_t count = evaluator_get_parameter_count(objective->evaluator);
            Adam adam = adam_create(&fixture->arena, objective, &weighting,
                                    ARENA_ARRAY(&fixture->arena, double, 2 * count));
            adam.rate = 1e-3;
            for (adam.step_number = 1; adam.step_number <= 3; adam.step_number++)
                assert_int_equal(adam.base.ops->take_step(&adam.base), STEP_ACCEPTED);
            check_loss_gradient(fixture);
        }
}

static void test_every_norm_and_weighting([[maybe_unused]] void **state) {
    for (int kind = NETWORK_GATED; kind <= NETWORK_MLP; kind++)
        assert_true(kernel_fixture_run(&(KernelFixture){
            .text = "domain x in [0, 1]; time t in [0, 1]; field u\n"
                    "u_tt = u_xx + u^3 weight 1 + x; u = t on boundary where t > 0.2\n"
                    "(u, u_t) = (x, 0) at t = 0; loss { bc = [7] }",
            .request = {{(NetworkKind)kind, 2, 9, ACTIVATION_SWISH, 0}, PRECISION_F64, true, false},
            .point_count = 13,
            .check = check_every_norm_and_weighting}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_equations_and_networks),
        cmocka_unit_test(test_every_kind_of_network_call),
        cmocka_unit_test(test_sparse_inputs),
        cmocka_unit_test(test_every_norm_and_weighting),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
