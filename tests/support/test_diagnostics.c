#include "support/diagnostics.h"
#include "tests/testing.h"

#include <string.h>

// Reports an error at the first `marked` in the text.
static void assert_rendered(const char *text, const char *marked, const char *expected) {
    Source source = {"a.pde", text, strlen(text)};
    uint32_t begin = (uint32_t)(strstr(text, marked) - text);
    Diagnostics diagnostics = {0};
    report_error(&diagnostics, (Span){&source, begin, begin + (uint32_t)strlen(marked)}, "bad");
    assert_string_equal(diagnostics.items[0].rendered, expected);
    diagnostics_free(&diagnostics);
}

static void carets_follow_display_width(void **state) {
    (void)state;
    assert_rendered("a\r\nν = 日本 + zz\r\n", "zz",
                    "a.pde:2:10: error: bad\n  ν = 日本 + zz\n             ^~\n");
    assert_rendered("\xef\xbb\xbf\tz", "z", "a.pde:1:2: error: bad\n      z\n      ^\n");
    assert_rendered("u =\r\n", "\n", "a.pde:1:4: error: bad\n  u =\n     ^\n");
    assert_rendered("(a\nb)", "a\nb", "a.pde:1:2: error: bad\n  (a\n   ^\n");
    assert_rendered("", "", "a.pde:1:1: error: bad\n  \n  ^\n");
}

static void control_characters_are_not_echoed(void **state) {
    (void)state;
    assert_rendered("\x1b[2J\xff z", "z", "a.pde:1:7: error: bad\n  ?[2J? z\n        ^\n");
    Diagnostics diagnostics = {0};
    report_warning(&diagnostics, (Span){0}, "name %s", "\x1b[2J");
    assert_string_equal(diagnostics.items[0].rendered, "warning: name ?[2J\n");
    diagnostics_free(&diagnostics);
}

static void long_lines_are_truncated_around_the_span(void **state) {
    (void)state;
    char text[5000] = {0};
    memset(text, 'a', sizeof text - 1);
    text[3000] = 'Z';
    Diagnostics diagnostics = {0};
    report_error(&diagnostics, (Span){&(Source){"a.pde", text, sizeof text - 1}, 3000, 3001},
                 "bad");
    const char *line = strchr(diagnostics.items[0].rendered, '\n') + 1;
    assert_int_equal(diagnostics.items[0].column, 3001);
    assert_in_range(strlen(line), 200, 400);
    assert_int_equal(strchr(line, 'Z') - line, strchr(line, '^') - strchr(line, '\n') - 1);
    diagnostics_free(&diagnostics);
}

static void duplicate_and_excess_messages_are_dropped(void **state) {
    (void)state;
    Diagnostics diagnostics = {0};
    for (int i = 0; i < 3; i++)
        report_warning(&diagnostics, (Span){0}, "again");
    assert_int_equal(diagnostics.count, 1);
    for (int i = 0; i < 1000; i++)
        report_warning(&diagnostics, (Span){0}, "number %d", i);
    report_error(&diagnostics, (Span){0}, "the cause");
    assert_in_range(diagnostics.count, 20, 60);
    assert_string_equal(diagnostics.items[diagnostics.count - 1].message, "the cause");
    diagnostics_free(&diagnostics);
}

static void misspellings_are_matched(void **state) {
    (void)state;
    const char *names[] = {"depth", "width", "laplace", "u", "Re"};
    assert_string_equal(find_closest_name("widht", names, 5), "width");
    assert_string_equal(find_closest_name("laplacian", names, 5), "laplace");
    assert_string_equal(find_closest_name("re", names, 5), "Re");
    assert_null(find_closest_name("v", names, 5));
    assert_null(find_closest_name("height", names, 5));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(carets_follow_display_width),
        cmocka_unit_test(control_characters_are_not_echoed),
        cmocka_unit_test(long_lines_are_truncated_around_the_span),
        cmocka_unit_test(duplicate_and_excess_messages_are_dropped),
        cmocka_unit_test(misspellings_are_matched),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
