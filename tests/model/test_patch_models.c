// Evaluating, saving and loading models whose solution is made of patches.
#include "io/safetensors.h"
#include "model/evaluation/evaluate.h"
#include "support/random.h"
#include "support/text.h"
#include "tests/api/patch_models.h"

static const PatchModelSpec SMOOTH = {
    .problem = "param a = 2; domain x in [0, 1], y in [10, 12]; periodic y; field u, q(x)\n"
               "let f = exp(x)*sin(pi*y), g = 1/(2 + x)\n"
               "exact u = f; u = f; q = g\n",
    .fields = {"f", "g"},
    .depth = 3,
    .degree = 15};

static const PatchModelSpec TWO_MATERIALS = {
    .problem = "domain x in [0, 1], y in [0, 1]; field u; let k = if(x < 0.3, 1, 4)\n"
               "div(k*grad(u)) = 0; u = if(x < 0.3, 4*x, 0.9 + x) on boundary\n",
    .fields = {"4*x"},
    .depth = 2,
    .degree = 2,
    .above_cut = "0.9 + x",
    .cut = 0.3};

// Compares two expressions at random points of the domain's box.
static void assert_expressions_agree(Model *model, const char *actual, const char *expected,
                                     size_t count, double tolerance) {
    const Domain *domain = &model->problem->info.domain;
    size_t width = (size_t)domain->axis_count;
    double *points = ARENA_ARRAY(scratch_arena(), double, count *width);
    double *values = ARENA_ARRAY(scratch_arena(), double, 2 * count);
    Random random = {1};
    for (size_t i = 0; i < count * width; i++) {
        const Axis *axis = &domain->axes[i % width];
        points[i] = axis->low + (axis->high - axis->low) * random_uniform(&random);
    }
    assert_true(pdec_evaluate(model, actual, count, points, values, scratch_messages()));
    assert_true(pdec_evaluate(model, expected, count, points, values + count, nullptr));
    for (size_t i = 0; i < count; i++)
        assert_near(values[i], values[count + i], tolerance);
}

static void any_expression_is_evaluated(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"u", "f"},
        {"u_xy + a*u_yy*q", "diff(f, x, y) + a*diff(f, y, y)*g"},
        {"q_xx", "2*g^3"},
        {"if(x < 0.5, u^2, sqrt(q))/q", "if(x < 0.5, f^2, sqrt(g))/g"},
        {"u(g, y - 7)", "-exp(g)*sin(pi*y)"},
        {"integral(u^2)", "(exp(2) - 1)/2"},
        {"integral(u(s, y), s, 0, x)", "f - sin(pi*y)"},
        {"integral(integral(q(s), s, 0, r), r, 0, x)", "(2 + x)*log(1 + x/2) - x"},
        {"integral(dn(u)*u on boundary)", "exp(2) - 1"},
    };
    Model *model = make_patch_model(SMOOTH);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_expressions_agree(model, cases[i][0], cases[i][1], 20, 1e-8);
    pdec_set_threads(model, 2);
    assert_expressions_agree(model, "u + q", "f + g", 5000, 1e-12);
    assert_expressions_agree(model, cases[6][0], cases[6][1], 40, 1e-12);
    assert_near(evaluate_at(model, "q", (double[]){1.0005, 11}), 1 / 3.0005, 1e-12);
    pdec_model_free(model);
}

static void a_cut_selects_the_cell(void **state) {
    (void)state;
    Model *model = make_patch_model(TWO_MATERIALS);
    assert_expressions_agree(model, "k*u_x", "4", 500, 1e-12);
    pdec_model_free(model);
}

static void bounds_are_mapped_or_clamped(void **state) {
    (void)state;
    PatchModelSpec spec = {
        .problem = "domain x in [0, 1]; field u in [1, inf], v in [0, 0.5]; u = 1; v = 0",
        .fields = {"2*x", "x"},
        .degree = 3,
        .maps_bounds = true};
    Model *model = make_patch_model(spec);
    assert_expressions_agree(model, "u_xx + v", "4*exp(2*x) + (1 + tanh(x))/4", 20, 1e-11);
    assert_expressions_agree(model, "u(x/2)", "1 + exp(x)", 20, 1e-12);
    assert_expressions_agree(model, "integral(u)", "(1 + exp(2))/2", 1, 1e-12);
    pdec_model_free(model);
    spec.maps_bounds = false;
    model = make_patch_model(spec);
    assert_expressions_agree(model, "u + v", "max(2*x, 1) + min(x, 0.5)", 20, 1e-12);
    pdec_model_free(model);
}

static void a_saved_model_opens_the_same(void **state) {
    (void)state;
    Model *original = make_patch_model(TWO_MATERIALS);
    assert_true(pdec_save(original, "first", nullptr));
    Model *copy = load_model("first");
    assert_expressions_agree(copy, "k*u_x", "4", 100, 1e-12);
    assert_contains(format_json(copy), "\"ansatz\": \"patches\"");
    assert_true(pdec_save(copy, "second", nullptr));
    assert_true(bytes_equal(read_bytes("first"), read_bytes("second")));
    pdec_model_free(original);
    pdec_model_free(copy);
}

// Loads the saved model with one number of a tensor changed, and with a valid checksum.
static Model *load_with_change(const char *name, size_t index, double value) {
    Diagnostics diagnostics = {0};
    Source bytes = read_bytes("model");
    const Safetensors *file = safetensors_parse(scratch_arena(), &bytes, &diagnostics);
    ((double *)safetensors_find_tensor(file, name)->reals)[index] = value;
    Text text;
    assert_true(safetensors_write(text_open(&text), file, &diagnostics));
    const char *written = text_close(&text, scratch_arena());
    write_bytes("changed", (Source){"", written, text.length});
    return pdec_load("changed", scratch_messages());
}

static void malformed_tensors_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *name;
        size_t index;
        double value;
    } cases[] = {
        {"patches.box", 1, 0},     {"patches.nodes", 0, 2},        {"patches.nodes", 1, NAN},
        {"patches.nodes", 2, 0},   {"patches.nodes", 3, 1},        {"patches.nodes", 3, 7},
        {"patches.nodes", 20, 2},  {"patches.nodes", 21, 9},       {"patches.nodes", 22, 5},
        {"patches.nodes", 23, -1}, {"patches.cuts", 0, 9},         {"patches.cuts", 1, 1e300},
        {"patches.cells", 0, 24},  {"patches.cells", 0, 1.5},      {"patches.cells", 1, 60},
        {"patches.cells", 2, -1},  {"patches.cells", 4, INFINITY},
    };
    Model *model = make_patch_model(TWO_MATERIALS);
    assert_true(pdec_save(model, "model", nullptr));
    pdec_model_free(model);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(load_with_change(cases[i].name, cases[i].index, cases[i].value));
        assert_contains(take_messages(),
                        arena_format(scratch_arena(), "'%s' is malformed", cases[i].name));
    }
}

static void results_are_written(void **state) {
    (void)state;
    Model *model = make_patch_model(TWO_MATERIALS);
    pdec_folder *directory = pdec_folder_open("out", model, nullptr);
    assert_true(pdec_folder_write(directory, model, scratch_messages()));
    pdec_folder_close(directory);
    assert_contains(read_bytes("out/report.html").text, "patches (6 cells of degree 2)");
    Diagnostics diagnostics = {0};
    Source text = read_bytes("out/solution.csv");
    const Table *table = table_parse(scratch_arena(), &text, &diagnostics);
    assert_true(table->row_count > 1000);
    for (size_t i = 0; i < table->row_count; i++)
        assert_near(table->columns[2][i],
                    fmin(4 * table->columns[0][i], 0.9 + table->columns[0][i]), 1e-13);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(any_expression_is_evaluated),   scratch_test(a_cut_selects_the_cell),
        scratch_test(bounds_are_mapped_or_clamped),  scratch_test(a_saved_model_opens_the_same),
        scratch_test(malformed_tensors_are_refused), scratch_test(results_are_written),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
