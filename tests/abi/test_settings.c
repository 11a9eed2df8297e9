#include "abi/settings.h"
#include "tests/testing.h"

#include <stdlib.h>

// A value that starts with a letter is a word.
static bool apply_setting(Settings *settings, const char *block, const char *name,
                          const char *value, Diagnostics *diagnostics) {
    const SettingKey *key = settings_find_key(block, name, (Span){0}, diagnostics);
    if (key && *value >= 'a')
        return settings_set_enum(settings, key, value, (Span){0}, diagnostics);
    return key &&
           settings_set_number(settings, key, strtod(value, nullptr), (Span){0}, diagnostics);
}

static void given_settings_print_as_blocks(void **state) {
    (void)state;
    Settings settings = {0}, overrides = {0};
    Diagnostics diagnostics = {0};
    assert_true(apply_setting(&settings, "network", "kind", "mlp", &diagnostics));
    assert_true(apply_setting(&settings, "network", "width", "20", &diagnostics));
    assert_true(apply_setting(&overrides, "network", "width", "30", &diagnostics));
    assert_true(apply_setting(&overrides, "adam", "rate", "1e-5", &diagnostics));
    assert_true(settings_open_block(&overrides, "lbfgs", (Span){0}, &diagnostics));
    settings_override(&settings, &overrides);
    assert_string_equal(
        settings_to_text(&diagnostics.arena, &settings),
        "network { kind = mlp; width = 30 }\ntrain adam { rate = 1e-5 }\ntrain lbfgs {}\n");
    assert_string_equal(weighting_name(WEIGHTING_GRADIENT), "gradient");
    diagnostics_free(&diagnostics);
}

static void invalid_settings_are_reported(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"netwrok", "depth", "1", "unknown block `netwrok`; did you mean `network`?"},
        {"network", "dept", "1", "unknown key `dept` in `network`; did you mean `depth`?"},
        {"solve", "rate", "1", "unknown key `rate` in `solve`; it belongs in `train adam`"},
        {"network", "activation", "relu",
         "network.activation cannot be `relu`; expected tanh, sin or swish"},
        {"network", "depth", "2.5", "network.depth must be an integer, not 2.5"},
        {"network", "depth", "deep", "network.depth needs a number, not `deep`"},
        {"network", "width", "1e30", "network.width is 1e30, past the limit of 2048"},
        {"sample", "pde", "0", "sample.pde must be at least 1, not 0"},
        {"adam", "rate", "0", "adam.rate must be above 0, not 0"},
        {"loss", "bound", "1e999", "loss.bound must be a finite number, not inf"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Diagnostics diagnostics = {0};
        assert_false(
            apply_setting(&(Settings){0}, cases[i][0], cases[i][1], cases[i][2], &diagnostics));
        assert_string_equal(diagnostics.items[0].message, cases[i][3]);
        diagnostics_free(&diagnostics);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(given_settings_print_as_blocks),
        cmocka_unit_test(invalid_settings_are_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
