#include "io/json.h"
#include "io/safetensors.h"
#include "model/store/model_file.h"
#include "support/random.h"
#include "support/text.h"
#include "tests/api/models.h"

#include <locale.h>
#include <unistd.h>

#define FIXTURES PDEC_SOURCE_DIR "/tests/api/format1/"

static const char *const expressions[] = {"T", "T_x", "q", "flux"};
static const char *const sources[] = {"problem.pde", "settings.pde", "measured.csv"};

// Trains the problem that uses every part of the format, saves it, and removes its files.
static pdec_model *save_full_model(void) {
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        write_bytes(sources[i],
                    read_bytes(arena_format(scratch_arena(), FIXTURES "%s", sources[i])));
    const char *const overrides[] = {"contrast=4", "gauss_newton.steps=2", nullptr};
    pdec_model *model = pdec_compile_file("problem.pde", overrides, scratch_messages());
    if (!model || pdec_solve(model, nullptr, scratch_messages()) != PDEC_FINISHED ||
        !pdec_save(model, "model.safetensors", scratch_messages()))
        fail_msg("%s", take_messages());
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_int_equal(unlink(sources[i]), 0);
    return model;
}

static void a_model_opens_the_same_without_its_files(void **state) {
    (void)state;
    pdec_model *original = save_full_model();
    pdec_model *copy = load_model("model.safetensors");
    const double point[] = {0.7, 0.2};
    for (size_t i = 0; i < COUNT_OF(expressions); i++)
        assert_near(evaluate_at(copy, expressions[i], point),
                    evaluate_at(original, expressions[i], point), 0);
    assert_near(evaluate_at(copy, "k", point), 4, 0);
    assert_string_equal(format_json(copy), format_json(original));
    assert_true(pdec_save(copy, "again.safetensors", nullptr));
    assert_true(bytes_equal(read_bytes("again.safetensors"), read_bytes("model.safetensors")));
    assert_true(pdec_set(copy, "contrast=5", nullptr));
    pdec_model_free(original);
    pdec_model_free(copy);
}

// One window of a decay, which starts from the exact state at its own start.
#define WINDOW_PROBLEM                                                                             \
    "param start = 0, end = 2\n"                                                                   \
    "time t in [start, end]\n"                                                                     \
    "vary k in [1, 2]\n"                                                                           \
    "field y in [-1, 2], z in [-inf, 1]\n"                                                         \
    "(y_t, z) = (-k*y, -y)\n"                                                                      \
    "y = exp(-k*start) at t = start\n"                                                             \
    "network { kind = mlp; depth = 2; width = 5; activation = swish }\n"                           \
    "sample { pde = 64; ic = 16 }; train gauss_newton { steps = 60 }\n"

// An interrupted run over both windows, with a solution that is put together from a run on each.
static pdec_model *make_two_window_model(void) {
    pdec_model *model = compile_model(WINDOW_PROBLEM);
    pdec_solve_options options = {.progress = stop_at_step, .context = &(long){2}};
    assert_int_equal(pdec_solve(model, &options, nullptr), PDEC_INTERRUPTED);
    Arena *arena = &model->run.arena;
    Window *windows = ARENA_ARRAY(arena, Window, 2);
    for (int i = 0; i < 2; i++) {
        pdec_model *part = compile_model(WINDOW_PROBLEM);
        assert_true(pdec_set(part, i == 0 ? "end=1" : "start=1", nullptr));
        assert_int_equal(pdec_solve(part, nullptr, nullptr), PDEC_FINISHED);
        windows[i] = *solution_copy(arena, &part->problem->info, part->run.solution)->windows;
        windows[i].low = i;
        windows[i].high = i + 1;
        pdec_model_free(part);
    }
    Solution joined = {
        .layout = model->run.solution->layout, .windows = windows, .window_count = 2};
    model->run.solution = ARENA_COPY(arena, Solution, &joined, 1);
    return model;
}

static void several_windows_are_saved_and_loaded(void **state) {
    (void)state;
    pdec_model *original = make_two_window_model();
    assert_true(pdec_save(original, "windows.safetensors", nullptr));
    pdec_model *copy = load_model("windows.safetensors");
    assert_int_equal(copy->run.solution->window_count, 2);
    for (int i = 0; i <= 4; i++) {
        const double point[] = {0.5 * i, 1.5};
        assert_near(evaluate_at(copy, "y", point), evaluate_at(original, "y", point), 0);
        assert_near(evaluate_at(copy, "z", point), -exp(-1.5 * point[0]), 1e-2);
    }
    assert_near(evaluate_at(copy, "y(2, k)/y", (double[]){0.5, 1}), exp(-1.5), 1e-2);
    pdec_model_free(original);
    pdec_model_free(copy);
}

// The table's first two columns are the coordinates, and the others are named by expressions.
static void assert_values_match(pdec_model *model, const char *path) {
    Diagnostics diagnostics = {0};
    Source text = read_bytes(path);
    const Table *table = table_parse(scratch_arena(), &text, &diagnostics);
    assert_true(table->row_count >= 5 && table->column_count >= 5);
    for (size_t row = 0; row < table->row_count; row++) {
        const double point[] = {table->columns[0][row], table->columns[1][row]};
        for (int i = 2; i < table->column_count; i++)
            assert_near(evaluate_at(model, table->column_names[i], point), table->columns[i][row],
                        1e-11);
    }
}

static void the_committed_models_of_format_1_open(void **state) {
    (void)state;
    pdec_model *model = load_model(FIXTURES "model.safetensors");
    assert_values_match(model, FIXTURES "values.csv");
    assert_int_equal(pdec_model_status(model), PDEC_FINISHED);
    assert_near(evaluate_at(model, "T", (double[]){0.75, 0.5}), 1.125, 1e-4);
    assert_near(evaluate_at(model, "q", (double[]){0.75, 0.5}), 1, 1e-4);
    assert_near(evaluate_at(model, "flux", (double[]){0, 0}), 2, 1e-4);
    pdec_model_free(model);
    model = load_model(FIXTURES "windows.safetensors");
    assert_values_match(model, FIXTURES "windows.csv");
    assert_int_equal(pdec_model_status(model), PDEC_INTERRUPTED);
    pdec_model_free(model);
}

// The messages from loading `bytes`, or nullptr if they load.
static const char *get_load_error(Source bytes) {
    write_bytes("bad.safetensors", bytes);
    take_messages();
    pdec_model *model = pdec_load("bad.safetensors", scratch_messages());
    pdec_model_free(model);
    return model ? nullptr : take_messages();
}

static void a_truncated_or_corrupt_file_is_refused(void **state) {
    (void)state;
    pdec_model_free(save_full_model());
    Source whole = read_bytes("model.safetensors");
    size_t header = 0;
    memcpy(&header, whole.text, sizeof header);
    Random random = {1};
    for (int trial = 0; trial < 40; trial++) {
        Source cut = {"", whole.text, trial == 0 ? 0 : random_bits(&random) % whole.length};
        assert_contains(get_load_error(cut), "bad.safetensors");
        char *changed = arena_copy_string(scratch_arena(), whole.text, whole.length);
        size_t data = sizeof header + header;
        size_t at = data + random_bits(&random) % (whole.length - data);
        changed[at] = (char)~changed[at];
        assert_contains(get_load_error((Source){"", changed, whole.length}), "bad.safetensors");
    }
}

static const char *replace_first(const char *text, const char *from, const char *to) {
    const char *at = strstr(text, from);
    return at ? arena_format(scratch_arena(), "%.*s%s%s", (int)(at - text), text, to,
                             at + strlen(from))
              : text;
}

// The saved model with a valid checksum, after a replacement in the metadata entry `key`, or if
// `key` is nullptr in its texts and tensor names.
static Source edit_model_file(const char *key, const char *from, const char *to) {
    Arena *arena = scratch_arena();
    Diagnostics diagnostics = {0};
    Source bytes = read_bytes("model.safetensors");
    Safetensors file = *safetensors_parse(arena, &bytes, &diagnostics);
    MetadataEntry *metadata = ARENA_COPY(arena, MetadataEntry, file.metadata, file.metadata_count);
    for (int i = 0; key && i < file.metadata_count; i++)
        if (strcmp(metadata[i].key, key) == 0)
            metadata[i].value = replace_first(metadata[i].value, from, to);
    StoredTensor *tensors = ARENA_COPY(arena, StoredTensor, file.tensors, file.tensor_count);
    for (StoredTensor *tensor = tensors; !key && tensor < tensors + file.tensor_count; tensor++) {
        tensor->name = replace_first(tensor->name, from, to);
        if (tensor->type == STORED_U8) {
            const char *text = replace_first((const char *)tensor->bytes, from, to);
            tensor->bytes = (const unsigned char *)text;
            tensor->shape[0] = strlen(text);
        }
    }
    file.metadata = metadata;
    file.tensors = tensors;
    Text text;
    assert_true(safetensors_write(text_open(&text), &file, &diagnostics));
    const char *written = text_close(&text, arena);
    return (Source){"", written, text.length};
}

static void an_inconsistent_file_is_refused(void **state) {
    (void)state;
    pdec_model_free(save_full_model());
    write_text("other.pde", "param other = 1\n");
    static const char *const cases[][4] = {
        {"format_version", "2", "3", "needs a newer pdec"},
        {"format", "pdec", "pt", "not a pdec model"},
        {"solution", "\"width\": 4", "\"width\": 5", "wrong type or shape"},
        {"solution", "\"depth\": 2", "\"depth\": 99999999999", "depth"},
        {"solution", "\"depth\"", "\"dropout\": 1, \"depth\"", "does not know"},
        {"solution", "tanh", "relu", "activation"},
        {"solution", "cos y", "y", "do not fit"},
        {"problem", "\"index\": 0", "\"index\": 9", "malformed"},
        {"summary", "finished", "perfect", "summary"},
        {"progress", "{", "[", "not JSON"},
        {nullptr, "hidden1.bias", "hidden1.biases", "is missing"},
        {nullptr, "if(x < 0.5", "if(x < 0.6", "interface 0"},
        {nullptr, "use heat", "use \"other.pde\"", "does not hold 'other.pde'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *error_text =
            get_load_error(edit_model_file(cases[i][0], cases[i][1], cases[i][2]));
        assert_contains(error_text ? error_text : "it loads", cases[i][3]);
    }
    // The same interface, written another way.
    assert_null(get_load_error(
        edit_model_file("solution", "\"interfaces\": [\"", "\"interfaces\": [\"0 + ")));
}

// As when a later version treats corners and layers in another way.
static void a_model_keeps_the_inputs_that_it_was_trained_with(void **state) {
    (void)state;
    Model *original =
        compile_model("domain x in [0, 1]; time t in [0, 1]; field u\n"
                      "u_t = 0.01*u_xx - u_x; u = abs(x - 0.5) at t = 0; u = 0 on boundary\n"
                      "network { depth = 2; width = 4 }; solve { tolerance = 10 }");
    Problem *problem = original->problem;
    int count = problem->info.input_feature_count;
    assert_true(count > 3);
    const Expr **shifted =
        ARENA_COPY(scratch_arena(), const Expr *, problem->input_features + 1, count - 1);
    problem->info.input_feature_count = 0;
    problem_add_input_features(problem, (ExprList){shifted, count - 1});
    pdec_solve(original, nullptr, nullptr);
    assert_true(pdec_save(original, "model.safetensors", nullptr));
    Model *copy = load_model("model.safetensors");
    const double point[] = {0.7, 0.2};
    assert_near(evaluate_at(copy, "u_x", point), evaluate_at(original, "u_x", point), 1e-12);
    pdec_model_free(copy);
    pdec_session *session = pdec_session_new();
    assert_true(pdec_session_load(session, "model.safetensors", nullptr));
    copy = pdec_session_model(session, nullptr);
    assert_near(evaluate_at(copy, "u_x", point), evaluate_at(original, "u_x", point), 1e-12);
    assert_int_not_equal(pdec_solve(copy, nullptr, nullptr), PDEC_FAILED);
    assert_int_equal(copy->problem->info.input_feature_count, count);
    pdec_session_free(session);
    pdec_model_free(original);
}

// What jansson reads when a thread in a decimal-comma locale has just called localeconv().
struct lconv *localeconv(void) {
    static struct lconv conventions = {.decimal_point = ","};
    return &conventions;
}

static void numbers_are_parsed_exactly_in_any_locale(void **state) {
    (void)state;
    static const char text[] =
        "[0.1, -0.00125e+3, 0.0, 12.5E-2, 1.7976931348623157e308, 7, \"1.5\\\"2.5\"]";
    static const double expected[] = {0.1, -1.25, 0, 0.125, 1.7976931348623157e308, 7};
    json_t *json = json_parse(text, strlen(text), 0, nullptr);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_near(json_number_or_nan(json_array_get(json, i)), expected[i], 0);
    assert_string_equal(json_string_value(json_array_get(json, 6)), "1.5\"2.5");
    json_decref(json);
    static const char *const malformed[] = {"[1.]",   "[01.5]",  "[1.5.5]",
                                            "[1.5e]", "[1e5.5]", "[1.5e9999999999999999999999]"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_null(json_parse(malformed[i], strlen(malformed[i]), 0, nullptr));
}

// As when a later compiler generates other terms.
static void stored_terms_are_matched_by_label(void **state) {
    (void)state;
    Model *original = save_full_model();
    assert_null(get_load_error(edit_model_file(nullptr, "div(k*grad(T)) = 0\nT = 0 on x = 0",
                                               "T = 0 on x = 0\ndiv(k*grad(T)) = 0; q = 1")));
    Model *copy = load_model("bad.safetensors");
    assert_int_equal(copy->problem->info.term_count, original->problem->info.term_count + 1);
    assert_near(copy->run.summary.terms[1].loss, original->run.summary.terms[0].loss, 0);
    assert_near(copy->run.history.rows[HISTORY_TERMS],
                original->run.history.rows[HISTORY_TERMS + 1], 0);
    pdec_model_free(original);
    pdec_model_free(copy);
}

static void format_1_keeps_its_spline_until_the_next_solve(void **state) {
    (void)state;
    write_text("step.csv", "x,f\n0,0\n0.45,0\n0.5,1\n1,1\n");
    pdec_model *model = solve_model(SINE_PROBLEM QUICK_STAGE
                                    "data step = \"step.csv\"; let f = interpolate(step.f)");
    assert_true(pdec_save(model, "model.safetensors", nullptr));
    pdec_model_free(model);
    assert_null(get_load_error(edit_model_file("format_version", "2", "1")));
    model = load_model("bad.safetensors");
    assert_true(pdec_save(model, "again.safetensors", nullptr));
    pdec_model_free(model);
    model = load_model("again.safetensors");
    assert_true(evaluate_at(model, "f", (double[]){0.25}) < -0.5);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_FINISHED);
    assert_near(evaluate_at(model, "f", (double[]){0.25}), 0, 1e-15);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_model_keeps_the_inputs_that_it_was_trained_with),
        scratch_test(a_model_opens_the_same_without_its_files),
        scratch_test(several_windows_are_saved_and_loaded),
        scratch_test(the_committed_models_of_format_1_open),
        scratch_test(a_truncated_or_corrupt_file_is_refused),
        scratch_test(an_inconsistent_file_is_refused),
        scratch_test(numbers_are_parsed_exactly_in_any_locale),
        scratch_test(stored_terms_are_matched_by_label),
        scratch_test(format_1_keeps_its_spline_until_the_next_solve),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
