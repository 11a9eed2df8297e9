// Pointwise kernels against the interpreter, and their derivatives against finite differences.
#include "backend/cpu/jit.h"
#include "ir/interpret.h"
#include "support/random.h"
#include "tests/runtime/patches/patch_fixture.h"

enum { AXIS_COUNT = 2, COUNT = 2 * POINTWISE_TILE, MAX_ROWS = 64 };

static void check_values(const PointwisePlan *plan, const double *inputs, const double *outputs) {
    for (int point = 0; point < COUNT; point++) {
        double row[MAX_ROWS];
        for (int i = 0; i < MAX_ROWS; i++)
            row[i] = inputs[i * COUNT + point];
        Environment environment = {
            .coordinates = row, .normal = row + AXIS_COUNT, .columns = row + 2 * AXIS_COUNT};
        for (int i = 0; i < plan->outputs.count; i++) {
            double expected = interpret(plan->outputs.items[i], &environment);
            assert_near(outputs[i * COUNT + point], expected, 1e-13 * (1 + fabs(expected)));
        }
    }
}

static void check_derivatives(const PatchTerm *term, double *inputs) {
    constexpr double step = 1e-6;
    double outputs[3][MAX_ROWS * COUNT];
    for (int channel = 0; channel < term->channel_count; channel++) {
        double *input = &inputs[(2 * AXIS_COUNT + channel) * COUNT], centre = *input;
        for (int side = 0; side < 3; side++) {
            *input = centre + (double[]){-step, step, 0}[side];
            term->kernel->function(inputs, outputs[side], COUNT);
        }
        for (int component = 0; component < term->component_count; component++) {
            double actual = 0;
            for (int e = 0; e < term->entry_count; e++)
                if (term->entries[e].component == component && term->entries[e].channel == channel)
                    actual = outputs[2][(term->component_count + e) * COUNT];
            double expected =
                (outputs[1][component * COUNT] - outputs[0][component * COUNT]) / (2 * step);
            assert_near(actual, expected, 1e-7 * (1 + fabs(expected)));
        }
    }
}

static void kernels_match_the_interpreter_and_finite_differences(void **) {
    pdec_model *model = compile_model("domain (x, y) in disk((0, 0), 1); field u, c in [0, 2]\n"
                                      "div(if(x < 0.3, 1, 5)*(1 + u^2)*grad(u)) = sin(x*c)\n"
                                      "laplace(c) = u*c_x*exp(y)\n"
                                      "(dn(u), c) = (tanh(u), 1) on boundary");
    PatchLowering lowering = pointwise_lower_problem(scratch_arena(), model->problem, true);
    assert_non_null(lowering.problem);
    assert_true(lowering.problem->maps_bounds && !lowering.problem->is_linear);
    Jit *jit = jit_create_for_training(model->problem, nullptr);
    Diagnostics diagnostics = {0};
    assert_true(jit_compile_pointwise(jit, &lowering, &diagnostics));
    double inputs[MAX_ROWS * COUNT], outputs[MAX_ROWS * COUNT];
    Random random = {1};
    for (int i = 0; i < MAX_ROWS * COUNT; i++)
        inputs[i] = random_uniform(&random);
    for (int i = 0; i < lowering.plan_count; i++) {
        assert_true(lowering.plans[i].outputs.count <= MAX_ROWS);
        lowering.plans[i].kernel->function(inputs, outputs, COUNT);
        check_values(&lowering.plans[i], inputs, outputs);
    }
    for (int i = 0; i < lowering.problem->term_count; i++)
        check_derivatives(&lowering.problem->terms[i], inputs);
    check_derivatives(&lowering.problem->continuity, inputs);
    jit_free(jit);
    pdec_model_free(model);
}

static void detects_linear_problems(void **) {
    static const struct {
        const char *source;
        bool is_linear;
    } cases[] = {{"sin(x)*u + abs(x - 0.5)", true},
                 {"u*u_x", false},
                 {"if(u < 1, 1, 2)", false},
                 {"abs(u)", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pdec_model *model = compile_model(arena_format(
            scratch_arena(), "domain x in [0, 1]; field u; u_xx = %s; u = 0 on boundary",
            cases[i].source));
        PatchLowering lowering = pointwise_lower_problem(scratch_arena(), model->problem, true);
        assert_int_equal(lowering.problem->is_linear, cases[i].is_linear);
        pdec_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(kernels_match_the_interpreter_and_finite_differences),
        scratch_test(detects_linear_problems),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
