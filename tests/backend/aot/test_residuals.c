// NAME_describe and NAME_residual, against closed forms and the interpreter.
#include "ir/interpret.h"
#include "model/evaluation/evaluate.h"
#include "tests/backend/aot/objects.h"

#include <float.h>

static Object object_from(const char *text) {
    pdec_model *model = compile_model(text);
    Object object = compile_object(model, (pdec_object_options){0});
    pdec_model_free(model);
    return object;
}

static void it_describes_itself_and_computes_a_closed_form(void **state) {
    (void)state;
    Object object = object_from("param k = 2, ν = 0.5\ndomain x in [0, 1], y in [0, 2]\nfield u\n"
                                "ν*laplace(u) + k^2*u^3 = x*y\nwall: dn(u) = 1 on x = 0\n");
    assert_string_equal(take_messages(), "");
    assert_null(object.eval);
    assert_null(object.training);
    assert_string_equal(get_description(object, "coordinates"), "[\"x\",\"y\"]");
    assert_string_equal(get_description(object, "fields"), "[\"u\"]");
    assert_string_equal(get_description(object, "params"), "{\"k\":2.0,\"ν\":0.5}");
    assert_string_equal(get_term_description(object, 0, "inputs"),
                        "[\"x\",\"y\",\"u\",\"u_xx\",\"u_yy\"]");
    assert_string_equal(get_term_description(object, 0, "outputs"), "1");
    assert_string_equal(get_term_description(object, 1, "label"), "\"wall\"");
    assert_string_equal(get_term_description(object, 1, "set"), "\"boundary and x = 0\"");

    const double inputs[] = {0.5, 3, -2, 7, 1};
    double residual = 0, jacobian[5];
    assert_int_equal(object.residual(0, 1, inputs, nullptr, &residual, jacobian), 0);
    assert_near(residual, 4 - 32 - 1.5, 0);
    assert_memory_equal(jacobian, ((double[]){-3, -0.5, 48, 0.5, 0.5}), sizeof jacobian);
    assert_int_equal(object.residual(0, 1, inputs, (double[]){1, 3}, &residual, nullptr), 0);
    assert_near(residual, 24 - 8 - 1.5, 0);

    assert_int_equal(object.residual(0, 0, nullptr, nullptr, nullptr, nullptr), OBJECT_OK);
    assert_int_equal(object.residual(2, 1, inputs, nullptr, &residual, nullptr),
                     OBJECT_BAD_ARGUMENT);
    assert_int_equal(object.residual(-1, 1, inputs, nullptr, &residual, nullptr),
                     OBJECT_BAD_ARGUMENT);
    assert_int_equal(object.residual(0, 1, nullptr, nullptr, &residual, nullptr),
                     OBJECT_BAD_ARGUMENT);
    assert_int_equal(object.residual(0, 1, inputs, nullptr, nullptr, jacobian),
                     OBJECT_BAD_ARGUMENT);
}

// A different smooth function for each field and derivative.
static double read_any_field(FieldReader *reader, int field, Partial partial, int side,
                             const double *arguments, int argument_count) {
    (void)reader;
    double phase = field + 0.3 * side;
    for (int i = 0; i < partial.order; i++)
        phase = 1.7 * phase + partial.axes[i] + 1;
    for (int i = 0; i < argument_count; i++)
        phase += (i + 1) * arguments[i];
    return 0.6 + 0.3 * sin(phase);
}

enum { POINTS = 19 };

typedef struct {
    pdec_model *model;
    Object object;
    int term;
    size_t width, outputs;
    double *inputs, *expected;
} Trial;

// Each input is what its name means as an expression, so the names are tested too.
static double input_value(pdec_model *model, const char *name, const Environment *environment) {
    if (strncmp(name, "normal[", strlen("normal[")) == 0)
        return environment->normal[name[strlen("normal[")] - '1'];
    Diagnostics diagnostics = {0};
    Tensor input;
    assert_true(model_compile_expression(model, name, &input, &diagnostics));
    diagnostics_free(&diagnostics);
    return interpret(input.items[0], environment);
}

static void interpret_term(Trial *trial) {
    const Problem *problem = trial->model->problem;
    const json_t *terms = json_object_get(trial->object.description, "terms");
    const json_t *names = json_object_get(json_array_get(terms, (size_t)trial->term), "inputs");
    trial->width = json_array_size(names);
    trial->outputs = (size_t)problem->info.terms[trial->term].output_count;
    trial->inputs = ARENA_ARRAY(scratch_arena(), double, POINTS * trial->width);
    trial->expected = ARENA_ARRAY(scratch_arena(), double, POINTS * trial->outputs);
    double *params = ARENA_ARRAY(scratch_arena(), double, problem->param_count);
    for (int i = 0; i < problem->param_count; i++)
        params[i] = problem->params[i].value;
    Environment environment = {.normal = (double[]){0.6, 0.8},
                               .params = params,
                               .unknowns = (double[]){0.7},
                               .fields = &(FieldReader){read_any_field},
                               .domain = &problem->info.domain};
    const double *points = make_random_points(trial->model, POINTS);
    for (size_t i = 0; i < POINTS; i++) {
        environment.coordinates = points + i * (size_t)environment.domain->axis_count;
        for (size_t k = 0; k < trial->width; k++)
            trial->inputs[i * trial->width + k] = input_value(
                trial->model, json_string_value(json_array_get(names, k)), &environment);
        for (size_t k = 0; k < trial->outputs; k++)
            trial->expected[i * trial->outputs + k] =
                interpret(problem->terms[trial->term].residuals[k], &environment);
    }
}

static double *residuals_after_moving(const Trial *trial, size_t input, double step) {
    double *inputs = ARENA_COPY(scratch_arena(), double, trial->inputs, POINTS * trial->width);
    for (size_t i = 0; i < POINTS; i++)
        inputs[i * trial->width + input] += step;
    double *residuals = ARENA_ARRAY(scratch_arena(), double, POINTS * trial->outputs);
    assert_int_equal(
        trial->object.residual(trial->term, POINTS, inputs, nullptr, residuals, nullptr), 0);
    return residuals;
}

static void check_term(Trial trial) {
    interpret_term(&trial);
    size_t rows = POINTS * trial.outputs;
    double *found = ARENA_ARRAY(scratch_arena(), double, rows);
    double *jacobian = ARENA_ARRAY(scratch_arena(), double, rows *trial.width);
    assert_int_equal(
        trial.object.residual(trial.term, POINTS, trial.inputs, nullptr, found, jacobian), 0);
    for (size_t row = 0; row < rows; row++)
        assert_near(found[row], trial.expected[row], 1e-12 * (1 + fabs(found[row])));
    for (size_t k = 0; k < trial.width; k++) {
        const double *above = residuals_after_moving(&trial, k, 1e-6);
        const double *below = residuals_after_moving(&trial, k, -1e-6);
        for (size_t row = 0; row < rows; row++) {
            double slope = (above[row] - below[row]) / 2e-6;
            assert_near(jacobian[row * trial.width + k], slope, 1e-6 * (1 + fabs(slope)));
        }
    }
}

static void every_kind_of_term_agrees_with_the_interpreter(void **state) {
    (void)state;
    write_text("k.csv", "x,k\n0,1\n0.3,2\n0.6,1.5\n1,4\n");
    static const char *const problems[] = {
        "param nu = 0.1, n = 3, tau = 0.2\ndomain x in [0, 1], y in [0, 1]\ntime t in [0, 1]\n"
        "field u, v, p, q(x)\nunknown D = 1\ndata obs = \"k.csv\"\nlet U = (u, v)\n"
        "diff(U, t) + advect(U, U) + grad(p) = nu*laplace(U)\n"
        "D*diff(u*v, x, 3) = (u - 2)^n + interpolate(obs.k)*q_x\n"
        "dn(u) + erf(u)*atan2(v, p) = if(u > 0.6, log(u - 0.6 + nu), sqrt(1 - u)) on boundary\n"
        "u(0, y, t) = max(u(1, y, t), v(x, y, t/2))^tau\n"
        "sinh(u) + cosh(v) + tan(p) + asin(u)*acos(v) + exp(-abs(q)) = tanh(D*x) + sech(t)\n",
        "domain x in [0, 1]\nvary a in [1, 2]\nfield u\n"
        "u + a*integral(x*s*u(s, a), s, 0, x) = integral(u^2)^2\n",
        "domain x in [0, 1]\nfield u\ngamma(1 + u^2) + besselj(1, u) = besselk(1/3, 1 + u^2) + "
        "erfc(u)\n",
        "domain x[20] in [0, 1]\nfield u\nlaplace(u) = u*dot(grad(u), grad(u)) + x[20]\n"};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        pdec_model *model = compile_model(problems[i]);
        Object object = compile_object(model, (pdec_object_options){0});
        for (int term = 0; term < model->problem->info.term_count; term++)
            check_term((Trial){.model = model, .object = object, .term = term});
        pdec_model_free(model);
    }
    assert_contains(take_messages(), "takes the value of each integral as an input");
}

static double constant_term(Object object, const double *params) {
    double residual = 0;
    assert_int_equal(object.residual(0, 1, (double[]){0}, params, &residual, nullptr), 0);
    return -residual;
}

static void derived_params_follow_and_fixed_ones_are_refused(void **state) {
    (void)state;
    Object object = object_from("param a = 2, b = a^2, c = b + 1, half = 1, L = 2*half\n"
                                "domain x in [0, L]\nfield u\nu = a + 10*b + 100*c + 1000*L\n");
    const char *messages = take_messages();
    assert_contains(messages, "param 'L'");
    assert_contains(messages, "param 'half'");
    assert_string_equal(get_description(object, "fixed_params"), "[\"half\",\"L\"]");
    assert_string_equal(get_description(object, "derived_params"), "[\"b\",\"c\"]");
    assert_near(constant_term(object, nullptr), 2542, 0);
    assert_near(constant_term(object, (double[]){3, 4, 5, 1, 2}), 3093, 0);
    assert_near(constant_term(object, (double[]){3, 7, 5, 1, 2}), 2873, 0);
    assert_near(constant_term(object, (double[]){2, 4, 0, 1, 2}), 2042, 0);
    double residual = 0;
    assert_int_equal(
        object.residual(0, 1, (double[]){0}, (double[]){2, 4, 5, 1, 3}, &residual, nullptr),
        OBJECT_FIXED_PARAM);
}

static void measurements_and_the_sides_of_interfaces_are_inputs(void **state) {
    (void)state;
    write_text("obs.csv", "x,u\n0.1,1\n0.9,2\n");
    pdec_model *model = compile_model("domain x in [0, 1]\nfield u\ndata obs = \"obs.csv\"\n"
                                      "div(if(x < 0.5, 1, 10)*grad(u)) = 0\nu = obs.u on obs\n");
    Object object = compile_object(model, (pdec_object_options){0});
    assert_string_equal(get_term_description(object, 1, "inputs"), "[\"obs.u\",\"u\"]");
    double residual = 0;
    assert_int_equal(object.residual(1, 1, (double[]){1, 4}, nullptr, &residual, nullptr), 0);
    assert_near(residual, 3, 0);

    const json_t *term = json_array_get(json_object_get(object.description, "terms"), 2);
    const char *level = json_string_value(json_object_get(term, "interface"));
    int left = evaluate_at(model, level, (double[]){0.25}) > 0 ? 0 : 1;
    const char *sides[] = {"u_x{side +1}", "u_x{side -1}"};
    const json_t *names = json_object_get(term, "inputs");
    assert_int_equal(json_array_size(names), 2);
    double slopes[2];
    for (size_t i = 0; i < 2; i++)
        slopes[i] = strcmp(json_string_value(json_array_get(names, i)), sides[left]) == 0 ? 10 : 1;
    assert_int_equal(object.residual(2, 1, slopes, nullptr, &residual, nullptr), 0);
    assert_near(residual, 0, 0);
    pdec_model_free(model);
}

static void a_term_that_cannot_be_offered_is_named(void **state) {
    (void)state;
    write_text("k.csv", "x,k\n0,1\n0.3,2\n0.6,1.5\n1,4\n");
    Object object = object_from("domain x in [0, 1]\nfield u\ndata obs = \"k.csv\"\n"
                                "total: integral(interpolate(obs.k)*u) = 1\nu_xx = 0\n");
    assert_contains(take_messages(), "test.pde:4:1: warning: term 0, 'total', is not exported");
    assert_contains(read_bytes("model.h").text, "term 0, 'total', is left out");
    assert_contains(get_term_description(object, 0, "left_out"), "reads a table");
    double residual = 0;
    assert_int_equal(object.residual(0, 1, (double[]){5}, nullptr, &residual, nullptr),
                     OBJECT_NOT_OFFERED);
    assert_int_equal(object.residual(1, 1, (double[]){5}, nullptr, &residual, nullptr), 0);
    assert_near(residual, 5, 0);
}

static void tanh_is_exact_to_rounding_and_never_passes_one(void **state) {
    (void)state;
    Object object = object_from("domain x in [0, 1]\nfield u\ntanh(u) = 0\n");
    enum { COUNT = 100000 };
    double *x = ARENA_ARRAY(scratch_arena(), double, COUNT);
    double *found = ARENA_ARRAY(scratch_arena(), double, COUNT);
    for (int i = 0; i < COUNT; i++)
        x[i] = i % 2 ? 50.0 * i / COUNT - 25 : pow(10, 600.0 * i / COUNT - 300);
    x[0] = NAN;
    x[1] = -INFINITY;
    assert_int_equal(object.residual(0, COUNT, x, nullptr, found, nullptr), 0);
    assert_true(isnan(found[0]));
    for (int i = 1; i < COUNT; i++) {
        assert_near(found[i], tanh(x[i]), 4 * DBL_EPSILON * fabs(tanh(x[i])));
        assert_true(fabs(found[i]) <= 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        object_test(it_describes_itself_and_computes_a_closed_form),
        object_test(every_kind_of_term_agrees_with_the_interpreter),
        object_test(derived_params_follow_and_fixed_ones_are_refused),
        object_test(measurements_and_the_sides_of_interfaces_are_inputs),
        object_test(a_term_that_cannot_be_offered_is_named),
        object_test(tanh_is_exact_to_rounding_and_never_passes_one),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
