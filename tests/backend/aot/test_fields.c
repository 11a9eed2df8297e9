// NAME_eval, against the library's own evaluation of the same model.
#include "support/random.h"
#include "tests/api/patch_models.h"
#include "tests/backend/aot/objects.h"

#include <fenv.h>
#include <pthread.h>

#define SQUARE "domain x in [0, 1], y in [0, 2]\nfield u\nlaplace(u) = 1\n"

static const Architecture SMALL = {NETWORK_GATED, 2, 7, ACTIVATION_TANH, 0};

// A model with random weights and scalings, and windows along its last coordinate.
static pdec_model *make_random_model(const char *text, Architecture architecture,
                                     int window_count) {
    pdec_model *model = compile_model(text);
    const ProblemInfo *info = &model->problem->info;
    Arena *arena = &model->run.arena;
    Solution *solution = ARENA_NEW(arena, Solution);
    *solution = (Solution){.layout = layout_create(arena, info, architecture),
                           .windows = ARENA_ARRAY(arena, Window, window_count),
                           .window_count = window_count,
                           .window_axis = info->domain.axis_count - 1};
    const Axis *axis = &info->domain.axes[solution->window_axis];
    double length = (axis->high - axis->low) / window_count;
    Random random = {1};
    for (int w = 0; w < window_count; w++) {
        Window *window = &solution->windows[w];
        *window = (Window){axis->low + w * length, axis->low + (w + 1) * length,
                           ARENA_ARRAY(arena, Affine, scaling_count(info)),
                           ARENA_ARRAY(arena, double, solution->layout->weight_count)};
        for (int i = 0; i < scaling_count(info); i++)
            window->scalings[i] = (Affine){random_uniform(&random), 1 + random_uniform(&random)};
        for (size_t i = 0; i < solution->layout->weight_count; i++)
            window->weights[i] = 0.4 * random_normal(&random);
    }
    model->run.solution = solution;
    model->run.summary.status = SOLVE_FINISHED;
    return model;
}

static void check_fields(pdec_model *model, Object object, size_t count) {
    const ProblemInfo *info = &model->problem->info;
    size_t fields = (size_t)info->field_count, axes = (size_t)info->domain.axis_count;
    const double *points = make_random_points(model, count);
    double *plain = ARENA_ARRAY(scratch_arena(), double, count *fields);
    double *values = ARENA_ARRAY(scratch_arena(), double, count *fields);
    double *gradient = ARENA_ARRAY(scratch_arena(), double, count * fields * axes);
    assert_int_equal(object.eval(count, points, plain, nullptr), 0);
    assert_int_equal(object.eval(count, points, values, gradient), 0);
    double *expected = ARENA_ARRAY(scratch_arena(), double, count);
    for (size_t field = 0; field < fields; field++) {
        const char *name = info->fields[field].name;
        assert_true(pdec_evaluate(model, name, count, points, expected, nullptr));
        for (size_t i = 0; i < count; i++) {
            assert_near(plain[i * fields + field], expected[i], 1e-12 * (1 + fabs(expected[i])));
            assert_near(values[i * fields + field], expected[i], 1e-12 * (1 + fabs(expected[i])));
        }
        for (size_t axis = 0; axis < axes; axis++) {
            const char *slope =
                arena_format(scratch_arena(), "diff(%s, %s)", name, info->domain.axes[axis].name);
            assert_true(pdec_evaluate(model, slope, count, points, expected, nullptr));
            for (size_t i = 0; i < count; i++)
                assert_near(gradient[(i * fields + field) * axes + axis], expected[i],
                            1e-11 * (1 + fabs(expected[i])));
        }
    }
}

static void every_kind_of_model_agrees_with_the_library(void **state) {
    (void)state;
    static const struct {
        const char *text;
        Architecture architecture;
        int windows;
    } cases[] = {
        {"domain x in [0, 1]\ntime t in [0, 3]\nperiodic x\nfield c in [0, inf], v in [-1, 2], "
         "q(t)\n"
         "c_t = v + q\n",
         {NETWORK_MLP, 2, 5, ACTIVATION_SIN, 3},
         5},
        {"domain (x, y) in rect((0, 0), (1, 1))\nvary a in [1, 2]\nfield u\n"
         "div(if(inside(disk((0.5, 0.5), 0.3)), 5, 1)*grad(u)) = a\n",
         {NETWORK_GATED, 3, 9, ACTIVATION_SWISH, 0},
         1},
    };
    static const size_t counts[] = {1, 9, 77, 2500};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pdec_model *model =
            make_random_model(cases[i].text, cases[i].architecture, cases[i].windows);
        Object object = compile_object(model, (pdec_object_options){0});
        for (size_t k = 0; k < COUNT_OF(counts); k++)
            check_fields(model, object, counts[k]);
        pdec_model_free(model);
    }
}

static void a_network_field_is_nan_outside_its_region(void **state) {
    (void)state;
    pdec_model *model =
        make_random_model(SQUARE "field v in disk((0.5, 1), 0.5)\nv = u\n", SMALL, 1);
    Object object = compile_object(model, (pdec_object_options){0});
    const double points[][2] = {{0.8, 1.4}, {0.8, 1.401}};
    double values[2][2], gradient[2][2][2];
    assert_int_equal(object.eval(2, *points, *values, **gradient), 0);
    assert_near(values[0][1], evaluate_at(model, "v", points[0]), 1e-12);
    assert_near(gradient[1][0][1], evaluate_at(model, "u_y", points[1]), 1e-11);
    assert_true(isnan(values[1][1]) && isnan(gradient[1][1][0]) && isnan(gradient[1][1][1]));
    pdec_model_free(model);
}

static void each_mode_of_an_eigenproblem_is_evaluated([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged("domain x in [0, pi]; field u; eigenvalue lambda[3]\n"
                                        "-u_xx = lambda*u; u = 0 on boundary");
    Object object = compile_object(model, (pdec_object_options){0});
    double point = 0.3, value = 0, slope = 0;
    for (int mode = 1; mode <= 3; mode++) {
        assert_int_equal(object.eval_mode(mode, 1, &point, &value, &slope), 0);
        assert_near(value, sqrt(2 / M_PI) * sin(mode * point), 1e-8);
        assert_near(slope, sqrt(2 / M_PI) * mode * cos(mode * point), 1e-7);
    }
    assert_int_not_equal(object.eval_mode(4, 1, &point, &value, nullptr), 0);
    assert_near(
        json_real_value(json_array_get(json_object_get(object.description, "eigenvalues"), 2)), 9,
        1e-8);
    pdec_model_free(model);
}

static void older_processors_agree(void **state) {
    (void)state;
    pdec_model *model = make_random_model(SQUARE, SMALL, 2);
#ifdef __x86_64__
    check_fields(model, compile_object(model, (pdec_object_options){.cpu = "x86-64"}), 50);
    if (__builtin_cpu_supports("x86-64-v3"))
        check_fields(model, compile_object(model, (pdec_object_options){.cpu = "haswell"}), 50);
#else
    check_fields(model, compile_object(model, (pdec_object_options){.cpu = "cortex-a72"}), 50);
#endif
    pdec_model_free(model);
}

static void points_outside_give_nan_but_periodic_ones_wrap(void **state) {
    (void)state;
    pdec_model *model = make_random_model(SQUARE "periodic x\n", SMALL, 3);
    Object object = compile_object(model, (pdec_object_options){0});
    const double points[][2] = {{0.25, 2},  {-2.75, 2},  {0.25, 2.001}, {0.25, 2.01},
                                {0.25, -1}, {0.25, NAN}, {INFINITY, 1}};
    double u[COUNT_OF(points)], gradient[COUNT_OF(points)][2];
    assert_int_equal(object.eval(COUNT_OF(points), *points, u, *gradient), 0);
    assert_near(u[0], evaluate_at(model, "u", points[0]), 1e-12);
    assert_near(u[1], u[0], 1e-12);
    assert_near(u[2], evaluate_at(model, "u", points[2]), 1e-12);
    for (size_t i = 3; i < COUNT_OF(points); i++)
        assert_true(isnan(u[i]) && isnan(gradient[i][0]) && isnan(gradient[i][1]));
    assert_int_equal(object.eval(1, nullptr, u, nullptr), OBJECT_BAD_ARGUMENT);
    pdec_model_free(model);
}

enum { MANY = 100000 };

typedef struct {
    Object object;
    const double *points;
    double *values;
    int code;
} Caller;

static void *call(void *argument) {
    Caller *caller = argument;
    caller->code = caller->object.eval(MANY, caller->points, caller->values, nullptr);
    return nullptr;
}

// So many points are also shared among the object's own threads.
static void callers_at_once_get_what_single_points_give(void **state) {
    (void)state;
    pdec_model *model = make_random_model(SQUARE, SMALL, 4);
    Object object = compile_object(model, (pdec_object_options){0});
    const double *points = make_random_points(model, MANY);
    pthread_t threads[3];
    Caller callers[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        callers[i] = (Caller){object, points, ARENA_ARRAY(scratch_arena(), double, MANY), -1};
        assert_int_equal(pthread_create(&threads[i], nullptr, call, &callers[i]), 0);
    }
    double *expected = ARENA_ARRAY(scratch_arena(), double, MANY);
    for (size_t i = 0; i < MANY; i++)
        object.eval(1, points + 2 * i, expected + i, nullptr);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], nullptr);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(callers[i].code, 0);
        assert_memory_equal(callers[i].values, expected, MANY * sizeof(double));
    }
    pdec_model_free(model);
}

static void an_unconverged_or_outdated_solution_warns(void **state) {
    (void)state;
    pdec_model *model = make_random_model("param k = 1\n" SQUARE "u = k on boundary\n", SMALL, 1);
    model->run.summary.status = SOLVE_NOT_CONVERGED;
    assert_non_null(compile_object(model, (pdec_object_options){0}).eval);
    assert_contains(take_messages(), "did not converge");
    model->run.outdated = true;
    assert_null(compile_object(model, (pdec_object_options){0}).eval);
    assert_contains(take_messages(), "has changed since it was solved");
    pdec_model_free(model);
}

static void patch_models_agree_with_the_library(void **state) {
    (void)state;
    static const PatchModelSpec cases[] = {
        {.problem = "domain x in [0, 1]; time t in [2, 3]; periodic x\n"
                    "field c in [0, inf], v in [-1, 2], q(t) in [-inf, 1]; c_t = v + q",
         .fields = {"sin(x + t)", "x*t", "cos(t)"},
         .depth = 3,
         .degree = 6,
         .maps_bounds = true},
        {.problem = SQUARE,
         .fields = {"x*y"},
         .depth = 2,
         .degree = 2,
         .above_cut = "y^2",
         .cut = 0.3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pdec_model *model = make_patch_model(cases[i]);
        Object object = compile_object(model, (pdec_object_options){0});
        check_fields(model, object, 1);
        check_fields(model, object, 20000);
        pdec_model_free(model);
    }
}

static void a_family_agrees_with_the_library(void **state) {
    (void)state;
    pdec_model *model = compile_model("domain x in [0, 1]; vary k in [0.1, 1], q in [1, 2]\n"
                                      "field u, v; u_x = -k*u; v = q*u; u = 1 at x = 0\n"
                                      "solve { tolerance = 1e-4 }");
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_CONVERGED);
    assert_non_null(model->run.solution->family);
    check_fields(model, compile_object(model, (pdec_object_options){0}), 200);
    pdec_model_free(model);
}

// The nodes of the grid lie on the faces that the differences remove.
static void points_outside_a_shape_give_nan(void **state) {
    (void)state;
    static const char *const domains[] = {
        "(x, y) in rect((-1, -1), (1, 1)) - rect((0, 0), (1, 1)) - ellipse((-0.5, -0.5), (0.3, "
        "0.2)) -"
        " polygon((0.25, -0.75), (0.75, -0.5), (0.5, -0.25))",
        "(x, y, z) in (box((-1, -1, -1), (1, 1, 1)) & ball((0, 0, 0), 1.3)) - cylinder((0, 0, -1), "
        "(0, 0, 1), 0.4)",
    };
    for (size_t i = 0; i < COUNT_OF(domains); i++) {
        const char *problem = arena_format(
            scratch_arena(), "domain %s; field u; laplace(u) = 0; u = 1 on boundary", domains[i]);
        pdec_model *model =
            make_patch_model((PatchModelSpec){.problem = problem, .fields = {"1"}, .degree = 1});
        Object object = compile_object(model, (pdec_object_options){0});
        int outside_count = 0;
        for (int node = 0; node < 17 * 17 * 5; node++) {
            const int indices[] = {node % 17, node / 17 % 17, node / (17 * 17) * 4};
            double point[] = {indices[0] / 8.0 - 1, indices[1] / 8.0 - 1, indices[2] / 8.0 - 1},
                   u = 0;
            assert_int_equal(object.eval(1, point, &u, nullptr), 0);
            assert_int_equal(isnan(u) != 0, isnan(evaluate_at(model, "u", point)) != 0);
            outside_count += isnan(u) != 0;
        }
        assert_in_range(outside_count, 300, 1100);
        pdec_model_free(model);
    }
}

static void a_host_may_enable_floating_point_traps(void **state) {
    (void)state;
    constexpr int traps = FE_INVALID | FE_DIVBYZERO;
    pdec_model *model = make_random_model(
        "domain x in [0, 1]; field u; let f = if(x > 0, log(x)*u, 0); f = 1", SMALL, 1);
    Object object = compile_object(model, (pdec_object_options){0});
    double residual = 0, value = 1;
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(traps);
    int enabled = fegetexcept();
    int code = object.residual(0, 1, (double[]){0, 2}, nullptr, &residual, nullptr);
    bool evaluated = pdec_evaluate(model, "f", 1, (double[]){0}, &value, nullptr);
    int restored = fedisableexcept(traps);
    assert_true(code == OBJECT_OK && evaluated);
    assert_int_equal(restored, enabled);
    assert_near(residual, -1, 0);
    assert_near(value, 0, 0);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        object_test(every_kind_of_model_agrees_with_the_library),
        object_test(a_network_field_is_nan_outside_its_region),
        object_test(each_mode_of_an_eigenproblem_is_evaluated),
        object_test(older_processors_agree),
        object_test(points_outside_give_nan_but_periodic_ones_wrap),
        object_test(callers_at_once_get_what_single_points_give),
        object_test(an_unconverged_or_outdated_solution_warns),
        object_test(patch_models_agree_with_the_library),
        object_test(a_family_agrees_with_the_library),
        object_test(points_outside_a_shape_give_nan),
        object_test(a_host_may_enable_floating_point_traps),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
