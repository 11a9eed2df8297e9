// The GPU's evaluator and linear solver against the interpreter and the CPU's.
#include "runtime/cuda/cuda_evaluator.h"
#include "runtime/cuda/cuda_solver.h"
#include "runtime/linalg/dense_solver.h"
#include "tests/backend/cases.h"
#include "tests/backend/nvptx/device_fixture.h"
#include "tests/backend/oracle.h"

typedef struct {
    KernelFixture base;
    size_t tile_point_count; // the point count for which the tile shape is chosen
    bool checks_interpreter, checks_solver, has_non_finite_rows;
} OffloadCase;

static double *make_random_vector(KernelFixture *fixture, size_t count, uint64_t stream) {
    Random random = random_branch((Random){fixture->seed}, stream);
    double *vector = ARENA_ARRAY(&fixture->arena, double, count);
    for (size_t i = 0; i < count; i++)
        vector[i] = random_normal(&random);
    return vector;
}

typedef struct {
    double *values;
    size_t count;
    double condition_number; // multiplies the tolerance
} Result;

typedef struct {
    Result *items;
    int count;
} ResultList;

static double *add_result(KernelFixture *fixture, ResultList *results, size_t count) {
    double *values = ARENA_ARRAY(&fixture->arena, double, count);
    ARENA_PUSH(&fixture->arena, Result, results->items, results->count) =
        (Result){values, count, 1};
    return values;
}

static void run_solver(KernelFixture *fixture, const LinearSolverOps *ops, ResultList *results) {
    ResidualEvaluator *evaluator = fixture->objective->evaluator;
    const BatchList *batches = &fixture->objective->batches;
    const double *row_scales = make_random_vector(fixture, batches->row_count, 3);
    const LinearSystem systems[] = {
        {.batches = batches, .row_scales = row_scales},
        {.batches = batches, .row_scales = row_scales, .is_primal_required = true},
        {.batches = batches, .row_scales = row_scales, .is_two_pass = true},
        {batches, row_scales, .columns = (size_t[]){0, 2, 5}, .column_count = 3}};
    LinearSolver *solver = ops->create(evaluator);
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        assert_true(linear_solver_assemble(solver, &systems[i]));
        assert_int_equal(solver->is_dual, i == 0);
        assert_int_equal(solver->is_two_pass, systems[i].is_two_pass);
        *add_result(fixture, results, 1) = solver->trace;
        assert_false(linear_solver_factor(solver, -solver->trace));
        assert_true(linear_solver_factor(solver, 1e-4 * solver->trace));
        size_t size =
            solver->is_dual ? batches->row_count : evaluator_get_parameter_count(evaluator);
        linear_solver_solve(solver,
                            memcpy(add_result(fixture, results, size),
                                   make_random_vector(fixture, size, 4), size * sizeof(double)));
        results->items[results->count - 1].condition_number = solver->is_two_pass ? 1e5 : 1e2;
        assert_int_equal(solver->has_row_basis, systems[i].is_two_pass);
        if (!solver->has_row_basis)
            continue;
        double *step = add_result(fixture, results, size);
        linear_solver_solve_rows(solver, make_random_vector(fixture, batches->row_count, 5), step,
                                 ARENA_ARRAY(&fixture->arena, double, size));
        results->items[results->count - 1].condition_number = 1e5;
    }
    linear_solver_destroy(solver);
}

static ResultList run_operations(KernelFixture *fixture, const LinearSolverOps *solver_ops) {
    ResidualEvaluator *evaluator = fixture->objective->evaluator;
    const BatchList *batches = &fixture->objective->batches;
    size_t row_count = batches->row_count, count = evaluator_get_parameter_count(evaluator);
    ResultList results = {};
    evaluator_compute_residuals(evaluator, batches, add_result(fixture, &results, row_count));
    if (((OffloadCase *)fixture)->has_non_finite_rows) {
        double *bounded = results.items->values;
        for (size_t i = 0; i < row_count; i++)
            bounded[i] = isnan(bounded[i]) ? 10 : atan(bounded[i]);
        return results;
    }
    LossNorm norm = {(Norm)(fixture->seed % 3), 0.5};
    assert_true(evaluator_compute_gradient(evaluator, batches, norm,
                                           add_result(fixture, &results, (size_t)batches->count)));
    evaluator_read_gradient(evaluator, add_result(fixture, &results, count));
    evaluator_apply_transpose(evaluator, batches, make_random_vector(fixture, row_count, 1),
                              add_result(fixture, &results, count));
    if (!fixture->request.jacobian)
        return results;
    evaluator_apply_jacobian(evaluator, batches, make_random_vector(fixture, count, 2),
                             add_result(fixture, &results, row_count));
    size_t square_count = row_count * (size_t)(1 + evaluator->info->unknown_count);
    evaluator_compute_row_norms(evaluator, batches, add_result(fixture, &results, square_count));
    if (((OffloadCase *)fixture)->checks_solver)
        run_solver(fixture, solver_ops, &results);
    return results;
}

static void compare_with_cpu(KernelFixture *fixture) {
    const OffloadCase *test = (OffloadCase *)fixture;
    ResidualEvaluator *evaluator = fixture->objective->evaluator;
    BatchList *batches = &fixture->objective->batches;
    for (int i = 0; i < batches->count; i++) {
        batches->items[i].weight = 1.5 + i;
        batches->items[i].scales[0] = 0.7;
    }
    Batch *last = &batches->items[batches->count - 1];
    if (!test->checks_interpreter)
        last->targets = make_random_vector(fixture, batch_get_row_count(last), 0);
    ResultList expected = run_operations(fixture, &DENSE_SOLVER_OPS);

    DeviceSource source;
    device_source_open(&source, fixture->problem, false);
    CudaDevice *device = cuda_device_open(source.api, 0);
    DeviceRequest request = {fixture->request, test->tile_point_count, device->multiprocessor_count,
                             (size_t)device->max_shared_bytes};
    Diagnostics diagnostics = {};
    const DeviceModule *module =
        source.source.get_device_module(&source.source, &request, &diagnostics);
    diagnostics_print(&diagnostics, stderr);
    assert_non_null(module);
    if (!cuda_evaluator_attach(evaluator, device, module, batches))
        fail_msg("%s", device->error);
    if (test->checks_interpreter)
        assert_kernels_match_interpreter(fixture);
    ResultList actual = run_operations(fixture, &CUDA_SOLVER_OPS);
    if (device->error)
        fail_msg("%s", device->error);
    for (int i = 0; i < expected.count; i++)
        assert_vectors_near(actual.items[i].values, expected.items[i].values,
                            expected.items[i].count,
                            expected.items[i].condition_number *
                                (fixture->request.precision == PRECISION_F32 ? 2e-4 : 1e-11));
    evaluator_destroy(evaluator);
    cuda_device_close(device);
    device_source_close(&source);
}

static void run_case(OffloadCase test) {
    test.base.check = compare_with_cpu;
    assert_true(kernel_fixture_run(&test.base));
}

static void test_random_equations_and_networks([[maybe_unused]] void **state) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        Arena arena = {};
        Random random = {seed + 200};
        const char *text =
            arena_format(&arena, "domain x in [-1, 2], y in [0, 1]; field u, v\n%s = u + v",
                         make_random_residual(&arena, &random, 2, 3));
        run_case((OffloadCase){.base = {.text = text,
                                        .request = {make_random_architecture(&random, 20),
                                                    (Precision)(seed % 2), true, seed % 3 == 0},
                                        .point_count = 1 + random_bits(&random) % 90,
                                        .seed = seed},
                               .tile_point_count = seed / 2 % 2 ? 1 : 1 << 20});
        arena_free(&arena);
    }
}

static void test_every_kind_of_term([[maybe_unused]] void **state) {
    for (size_t i = 0; i < COUNT_OF(NETWORK_CALL_CASES); i++)
        run_case((OffloadCase){.base = {.text = NETWORK_CALL_CASES[i],
                                        .request = {{NETWORK_GATED, 2, 5, ACTIVATION_TANH, 0},
                                                    PRECISION_F64,
                                                    true,
                                                    true},
                                        .point_count = 7,
                                        .seed = i},
                               .checks_interpreter = true,
                               .checks_solver = true});
}

// At width 64 a warp covers 8 x 4 threads, and blocks take several tiles.
static void test_throughput_tiles([[maybe_unused]] void **state) {
    for (Precision precision = PRECISION_F32; precision <= PRECISION_F64; precision++)
        run_case((OffloadCase){.base = {.text = "domain x in [0, 1], y in [0, 1]; field u; "
                                                "laplace(u) = u^2; u = x on boundary",
                                        .request = {{NETWORK_GATED, 3, 62, ACTIVATION_TANH, 0},
                                                    precision,
                                                    true,
                                                    false},
                                        .point_count = 250},
                               .tile_point_count = 1 << 20});
}

static void test_every_math_function([[maybe_unused]] void **state) {
    run_case((OffloadCase){
        .base = {.text =
                     "domain x in [0.1, 0.9]; field u\n"
                     "u = sin(40*x) + cos(x) + tan(x) + asin(x) + acos(x) + atan(x) + atan2(x, 2)\n"
                     "u = sinh(x) + cosh(x) + tanh(x) + exp(x) + log(x) + erf(x) + x^x + sqrt(x)\n"
                     "u = erfc(x) + log10(x) + asinh(x) + acosh(1 + x) + atanh(x)\n"
                     "u = floor(9*x) + sign(x - 0.5) + abs(x - 0.3) + min(x, 0.4) + max(x, 0.6)\n"
                     "u = erfc(x) + log10(x) + asinh(x) + acosh(1 + x) + atanh(x)\n"
                     "u = gamma(2 + tanh(u)) + besselj(0, x)",
                 .request = {{NETWORK_MLP, 1, 3, ACTIVATION_SIN, 2}, PRECISION_F64, true, false},
                 .point_count = 30},
        .checks_interpreter = true});
}

// Each function gets arguments outside its domain, huge ones, Inf and NaN.
static void test_math_functions_at_extreme_arguments([[maybe_unused]] void **state) {
    Arena arena = {};
    const char *components = "u, x^x, x^floor(x), h^h, atan2(h, x)";
    for (Function function = 0; function < FUNCTION_COUNT; function++)
        if (function_arity(function) == 1 && !function_get_special(function))
            components = arena_format(&arena, "%s, %s(h)", components, function_name(function));
    const char *text =
        arena_format(&arena,
                     "domain x in [-3, 3]; field u; let h = if(x < -2, sqrt(x), if(x < -1, sign(x "
                     "+ 1.5)/floor(x + 2), if(x < 1, 3*x, (-2)^floor(500*x - 400))))\n"
                     "let v = (%s); v = 0*v",
                     components);
    run_case((OffloadCase){
        .base = {.text = text,
                 .request = {{NETWORK_MLP, 1, 2, ACTIVATION_TANH, 0}, PRECISION_F64, true, false},
                 .point_count = 60},
        .has_non_finite_rows = true});
    arena_free(&arena);
}

static void test_more_terms_than_one_launch_takes([[maybe_unused]] void **state) {
    Arena arena = {};
    const char *text = "domain x in [0, 1]; field u; unknown a = 1, b = 2; u_x = b";
    for (int i = 0; i < MAX_LAUNCH_BATCHES + 1; i++)
        text = arena_format(&arena, "%s\nu = %d*a at x = %g", text, i, i / 20.0);
    run_case((OffloadCase){
        .base = {.text = text,
                 .request = {{NETWORK_MLP, 1, 4, ACTIVATION_TANH, 0}, PRECISION_F64, true, true},
                 .point_count = 5}});
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_equations_and_networks),
        cmocka_unit_test(test_every_kind_of_term),
        cmocka_unit_test(test_throughput_tiles),
        cmocka_unit_test(test_every_math_function),
        cmocka_unit_test(test_math_functions_at_extreme_arguments),
        cmocka_unit_test(test_more_terms_than_one_launch_takes),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
