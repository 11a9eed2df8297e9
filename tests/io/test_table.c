#include "io/csv/table.h"
#include "tests/io/fixture.h"

static const Table *parse(IoFixture *fixture, const char *text) {
    return table_parse(&fixture->arena, &(Source){"t.csv", text, strlen(text)},
                       &fixture->diagnostics);
}

// The values, as in "1 2", or the message that using the column would give.
static const char *format_column(IoFixture *fixture, const char *text, const char *name) {
    const Table *table = parse(fixture, text);
    if (!table)
        return take_messages(fixture);
    int column = table_find_column(table, name);
    if (column < 0)
        return "no such column";
    if (table->column_errors[column])
        return table->column_errors[column];
    FILE *stream = begin_capture(fixture);
    for (size_t row = 0; row < table->row_count; row++)
        fprintf(stream, "%s%.12g", row ? " " : "", table->columns[column][row]);
    return end_capture(fixture).text;
}

static void all_common_formats_give_the_same_numbers(void **state) {
    static const char *const forms[] = {
        "x,u\n0.5,-1.25\n2,300\n",
        "x,u\n0.5,-1.25\n2,300",
        "\ufeffx,u\r\n0.5,-1.25\r\n2,300\r\n",
        "x,u\r0.5,-1.25\r2,300\r",
        "x;u\n0,5;-1,25\n2;300\n",
        "sep=;\nx;u\n0,5;-1,25\n2;3,0E+02\n",
        "x\tu\n0,5\t-1,25\n2\t300\n",
        "   x      u\n  .5  −1.25\n +2.  3.0D2\n",
        "\"x\",\"u\"\n\"0,5\",\"-1,25\"\n\"2\",\"300\"\n",
        "X , U\n0.5 , -1.25\n2,\u00a0300\n",
        "u,x\n-1.25,0.5\n300,2\n",
        ",x,u\n0,0.5,-1.25\n1,2,300\n",
        "x,u,,\n0.5,-1.25,,\n,,,\n2,300,,\n",
        "x,note,u\n0.5,\"two\nlines, quoted\",-1.25\n2,,300\n",
        "Run 3, 2024\nOperator,A\nTemperature,20\n\nx,u\n0.5,-1.25\n\n2,300\n",
        "# x u\n0.5 -1.25\n# halfway\n2 300\n",
        "x,u\n0.5,-1.25 # the first\n2,300\t# the last\n",
        "x,u\n0.5,-1.25\nx,u\n2,300\n",
        "| x | u |\n|---|---|\n| 0.5 | -1.25 |\n| 2 | 300 |\n",
        "x (m),u [m/s]\n0.5,-1.25\n2,300\n",
        "x [\xb5m],u\n0.5,-1.25\n2,300\n",
        "x,u\n[ft],(knots)\n0.5,-1.25\n2,300\n",
        "x\tu\nmm\tkg/m^3\n0.5\t-1.25\n2\t300\n",
        "x,u\n1/s,m\n0.5,-1.25\n2,300\n",
        "x,u\n-,W/(m²·K)\n0.5,-1.25\n2,300\n",
        "% Model,a.mph\n% Nodes,2\n% Length unit,m\n% x,u (K)\n0.5,-1.25\n2,300\n",
        "% Nodes:      2\n% X        u (m/s) @ t=0\n0.5      -1.25\n2        300\n",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *x = format_column(*state, forms[i], "x"),
                   *u = format_column(*state, forms[i], "u");
        if (strcmp(x, "0.5 2") != 0 || strcmp(u, "-1.25 300") != 0)
            fail_msg("%s\ngives x = %s and u = %s", forms[i], x, u);
        assert_string_equal(take_messages(*state), "");
    }
}

static void names_that_look_like_units_stay_names(void **state) {
    assert_string_equal(format_column(*state, "m,K\n1,2\n", "K"), "2");
    assert_string_equal(format_column(*state, "Spring tests\nm,K\n1,2\n", "K"), "2");
    assert_string_equal(format_column(*state, "x[1],x[2]\n1,2\n", "x[2]"), "2");
}

static void letter_case_matters_only_where_it_distinguishes_columns(void **state) {
    assert_string_equal(format_column(*state, "t,T\n1,2\n", "T"), "2");
    assert_string_equal(format_column(*state, "t,T\n1,2\n", "t"), "1");
    assert_string_equal(format_column(*state, "Nu,NU\n1,2\n", "nu"), "no such column");
}

static void a_missing_value_is_nan(void **state) {
    assert_string_equal(format_column(*state, "x,u\n1,\n2,NaN\n3,#N/A\n4,-\n5,NA\n6,7\n", "u"),
                        "nan nan nan nan nan 7");
    assert_string_equal(format_column(*state, "x\tu\tv\n1\t\t3\n4\t5\t6\n", "v"), "3 6");
}

static void a_time_series_of_comsol_becomes_rows(void **state) {
    const char *series = "% x,T (K) @ t=0,p @ t=0,T (K) @ t=0.5,p @ t=0.5\n1,2,3,4,5\n6,7,8,9,10\n";
    assert_string_equal(format_column(*state, series, "x"), "1 1 6 6");
    assert_string_equal(format_column(*state, series, "t"), "0 0.5 0 0.5");
    assert_string_equal(format_column(*state, series, "T"), "2 4 7 9");
    assert_string_equal(format_column(*state, series, "p"), "3 5 8 10");
    assert_int_equal(parse(*state, series)->lines[1], 2);
    assert_contains(format_column(*state, "x,u @ t=0,u @ t=1\n1,2,3\n4,5,oops\n", "u"),
                    "row 3, column 3");
    assert_string_equal(format_column(*state, "x,u @ t=0,v @ t=1\n1,2,3\n", "v @ t=1"), "3");
}

static void a_comsol_sweep_has_a_column_for_each_parameter(void **state) {
    static const char *const sweeps[] = {
        "% x,T (K) @ 1: t=0 s, k=3,T (K) @ 2: t=0.5 s, k=4\n1,2,3\n",
        "% x,\"T (K) @ 1: t=0 s, k=3\",\"T (K) @ 2: t=0.5 s, k=4\"\n1,2,3\n",
        "% x,T (K) @ t=0; k=3,T (K) @ t=0.5; k=4\n1,2,3\n",
        "% x      T (K) @ 1: t=0 s, k=3 W/(m*K) T (K) @ 2: t=0.5 s, k=4 W/(m*K)\n1     2     3\n",
        "% x      T (K) @ t=0, k=3      T (K) @ t=0.5, k=4\n1        2          3\n",
        "% x\tT @ 1: t=0 s, k=3\tT @ 2: t=0.5 s, k=4\n1\t2\t3\n",
    };
    for (size_t i = 0; i < COUNT_OF(sweeps); i++) {
        assert_string_equal(format_column(*state, sweeps[i], "x"), "1 1");
        assert_string_equal(format_column(*state, sweeps[i], "T"), "2 3");
        assert_string_equal(format_column(*state, sweeps[i], "t"), "0 0.5");
        assert_string_equal(format_column(*state, sweeps[i], "k"), "3 4");
    }
}

#define COMSOL_MESH                                                                                \
    "% Dimension: 2\r\n% Coordinates\r\n0   0\r\n1   0\r\n0   2\r\n% Elements (triangles)\r\n1   " \
    "2   3\r\n"

static void comsol_sections_become_columns(void **state) {
    const char *steady = COMSOL_MESH "% Data (T (K))\r\n4\r\n5\r\nNaN\r\n% Data (p)\r\n7\r\n8\r\n9";
    assert_string_equal(format_column(*state, steady, "y"), "0 0 2");
    assert_string_equal(format_column(*state, steady, "T"), "4 5 nan");
    assert_string_equal(format_column(*state, steady, "p"), "7 8 9");
    const char *series =
        COMSOL_MESH "% Data (T (K) @ t=0)\n1\n2\n3\n% Data (T (K) @ t=1)\n4\n5\n6\n";
    assert_string_equal(format_column(*state, series, "T"), "1 4 2 5 3 6");
    assert_string_equal(format_column(*state, series, "t"), "0 1 0 1 0 1");
    assert_contains(format_column(*state, COMSOL_MESH "% Data (T)\n1\n2\n", "T"),
                    "2 values for 3 nodes");
    assert_contains(format_column(*state, COMSOL_MESH "% Data (T)\n1\n2+3i\n4\n", "T"),
                    "row 10: '2+3i'");
}

static void a_sample_number_does_not_start_a_comment(void **state) {
    static const char *const tables[] = {
        "sample,u\n#1,1.5\n#2,2.5\n#3b,3.5\n",
        "sample;u\n#1;1,5\nblank;2,5\n#3;3,5\n",
        "# A title\nsample u\nref 1.5\n#2 2.5\n# a remark\n#3 3.5\n",
        "sample,u\n\"#A\",1.5\nB,2.5\nC,3.5\n",
        "x,u\n0.1,1.5\n#0.2,9\n0.3,2.5\n0.4,3.5\n",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        assert_string_equal(format_column(*state, tables[i], "u"), "1.5 2.5 3.5");
        assert_string_equal(take_messages(*state), "");
    }
}

static void a_comment_that_could_be_a_row_is_reported(void **state) {
    assert_string_equal(format_column(*state, "sample,u\n#A,1\nB,2\n", "u"), "2");
    assert_contains(take_messages(*state), "row 2: a row with numbers is skipped as a comment");
    assert_string_equal(format_column(*state, "x,u\n1,1\n#2,9\n3,3\n", "u"), "1 3");
    assert_contains(take_messages(*state), "row 3: a row with numbers is skipped as a comment");
}

static void other_cells_resolve_an_ambiguous_decimal_mark(void **state) {
    assert_string_equal(format_column(*state, "x\tu\n0,5\t1,234\n", "u"), "1.234");
    assert_string_equal(format_column(*state, "x;u\n1;1,234\n", "u"), "1.234");
    assert_string_equal(format_column(*state, "x,u\n1,1.234\n", "u"), "1.234");
}

static void errors_give_the_row_and_column(void **state) {
    static const char *const cases[][2] = {
        {"x\tu\n1\t1,234\n", "t.csv, row 2, column 2 (u): '1,234' could have a decimal mark"},
        {"x;u\n0,5;1.234\n", "row 2, column 2 (u): '1.234' could have a decimal mark"},
        {"x,u\n0.5,\"1,234\"\n", "'1,234' could have a decimal mark"},
        {"x;u\n1;1.234,5\n", "no thousands separators"},
        {"x,u\n\n1,2\n3,about 4\n", "row 4, column 2 (u): 'about 4' is not a number"},
        {"x,u\n1,2\n3,#DIV/0!\n", "'#DIV/0!' is not a number"},
        {"t,u\n0 s,351.25 K\n60,344\n",
         "row 2, column 2 (u): '351.25 K' is not a number; put the unit"},
        {"t,u\n0 s,351 K\n1 s,344 K\n", "row 2, column 2 (u): '351 K' is not a number"},
        {"x,u\n1,oops\nx,u\n2,3\n", "row 2, column 2 (u): 'oops' is not a number"},
        {"x,u\n1,1e999\n", "too large"},
        {"x,u\n0,5,1,5\n", "row 2, column 3: the row has 4 cells, but the header has 2; if its"},
        {"x,u\n1,2\n3\n", "row 3, column 2: the row has 1 cell"},
        {"x u v\n1 2 3\n4 6\n", "write nan for a missing value"},
        {"u,x,u\n1,2,3\n", "columns 1 and 3 are both named 'u'"},
        {"x,u\n1,2\n3,\"4\n5,6\n", "row 3: the row has a quote that is never closed"},
        {"1,2\n3,4\n", "t.csv holds no table"},
        {"x,u\n", "t.csv holds no table"},
        {"", "t.csv holds no table"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(format_column(*state, cases[i][0], "u"), cases[i][1]);
}

static void a_line_of_text_is_skipped_with_a_warning(void **state) {
    assert_string_equal(format_column(*state, "x,u\n1,2\nEnd of data\n", "u"), "2");
    assert_contains(take_messages(*state), "row 3: a line of text or totals is skipped");
    assert_string_equal(format_column(*state, "name,u\na,1\nb,2\nTotal,3\n", "u"), "1 2");
    assert_contains(take_messages(*state), "row 4: a line of text or totals is skipped");
}

static const char *repeat_text(IoFixture *fixture, const char *start, const char *item, int count) {
    FILE *stream = begin_capture(fixture);
    fputs(start, stream);
    for (int i = 0; i < count; i++)
        fputs(item, stream);
    return end_capture(fixture).text;
}

static void input_past_a_limit_is_refused(void **state) {
    IoFixture *fixture = *state;
    assert_contains(format_column(fixture, repeat_text(fixture, "x,u\n1,2\n", "1,", 2001), "u"),
                    "limit of 2000");
    assert_contains(format_column(fixture, repeat_text(fixture, "x,u\n1,2\n", "1", 100001), "u"),
                    "100 kB");
    const char *header =
        arena_format(&fixture->arena, "%s\n%s", repeat_text(fixture, "u", ",v", 999),
                     repeat_text(fixture, "1", ",1", 999));
    assert_contains(format_column(fixture, repeat_text(fixture, header, "\n", 20001), "u"),
                    "past the limit");
    assert_null(
        table_parse(&fixture->arena, &(Source){"t.csv", "\xff\xfex\0", 4}, &fixture->diagnostics));
    assert_contains(take_messages(fixture), "UTF-16");
}

static void input_at_each_limit_is_read(void **state) {
    IoFixture *fixture = *state;
    FILE *stream = begin_capture(fixture);
    for (int row = 0; row < 2; row++)
        for (int i = 1; i <= 2000; i++)
            fprintf(stream, "%s%d%c", row ? "" : "c", i, i < 2000 ? ',' : '\n');
    assert_string_equal(format_column(fixture, end_capture(fixture).text, "c2000"), "2000");
    const char *row = repeat_text(fixture, "7,", "a", 100000 - 2);
    assert_string_equal(
        format_column(fixture, arena_format(&fixture->arena, "u,note\r\n%s\r\n", row), "u"), "7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(all_common_formats_give_the_same_numbers),
        io_test(names_that_look_like_units_stay_names),
        io_test(letter_case_matters_only_where_it_distinguishes_columns),
        io_test(a_missing_value_is_nan),
        io_test(a_time_series_of_comsol_becomes_rows),
        io_test(other_cells_resolve_an_ambiguous_decimal_mark),
        io_test(errors_give_the_row_and_column),
        io_test(a_line_of_text_is_skipped_with_a_warning),
        io_test(a_comsol_sweep_has_a_column_for_each_parameter),
        io_test(comsol_sections_become_columns),
        io_test(a_sample_number_does_not_start_a_comment),
        io_test(a_comment_that_could_be_a_row_is_reported),
        io_test(input_at_each_limit_is_read),
        io_test(input_past_a_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
