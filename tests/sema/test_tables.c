// Units, tables with no header, polygons from files, and material laws.
#include "tests/sema/sema_fixture.h"

static double evaluate(SemaFixture *fixture, const char *text) {
    Tensor tensor = expression_in(fixture, text);
    if (tensor.count != 1) {
        diagnostics_print(&fixture->diagnostics, stderr);
        fail_msg("%s is not a number", text);
    }
    return value_of(fixture, tensor.items[0]);
}

static void quantities_are_in_si_units(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(
        fixture,
        "param a = (20 [mm], 0.5[h], 20 [degC], -20 [°C], 32 [degF], 210 [GPa], 5 [W/(m^2*K)],\n"
        "2 [kW/(m degC)], 90 [deg], 3 [ g/cm^3 ], 6 [degC/min], 1 [µm], 5 [%], 30 [degC] - 20 "
        "[degC])");
    const double expected[] = {0.02, 1800,   293.15, 253.15, 273.15, 210e9, 5,
                               2000, M_PI_2, 3000,   0.1,    1e-6,   0.05,  10};
    assert_int_equal(fixture->problem->param_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_near(fixture->problem->params[i].value, expected[i], 1e-14 * expected[i]);
    assert_near(evaluate(fixture, "9 [mm]"), 0.009, 0);
}

static void table_units_are_converted_only_if_the_problem_has_units(void **state) {
    SemaFixture *fixture = *state;
    static const char *const tables[] = {
        "t [min],T (degC),note (furlongs per aardvark)|2,20,1",
        "t,T|min,°C|2,20",
        "t T|(min) [degC]|2 20",
        "% x,T (degC) @ t=2 min,T (degC) @ t=3 min|0,20,21",
    };
    for (size_t i = 0; i < 2 * COUNT_OF(tables); i++) {
        char text[200];
        snprintf(text, sizeof text,
                 "time t in [0, 600%s]; field T; data obs = \"%s\"; T = obs.T on obs",
                 i % 2 ? " [s]" : "", tables[i / 2]);
        const double *row = compile_valid(fixture, text)->terms[0].table->rows;
        assert_near(row[0], i % 2 ? 120 : 2, 1e-12);
        assert_near(row[1], i % 2 ? 293.15 : 20, 1e-12);
        assert_int_equal(has_message(fixture, SEVERITY_NOTE,
                                     "column 't' of table.csv is in min, which is not SI"),
                         i % 2 == 0);
    }
    compile_valid(fixture, "param L = 1 [m]; time t in [0, 1]; data obs = \"t,T (C)|0,1\"");
    assert_true(has_message(fixture, SEVERITY_WARNING, "means coulomb"));
}

static void columns_of_complex_parts_keep_their_names(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(
        fixture,
        "domain x in [0, 1 [m]]; complex field p; reference \"x,re(p),im(p)|0.5,1,2\"\n"
        "data obs = \"x,re(p),im(p)|0.5,1,2\"; p = obs.\"re(p)\" + 1i*obs.\"im(p)\" on obs");
    assert_int_equal(fixture->problem->reference_count, 2);
    assert_string_equal(fixture->problem->references[1].name, "im(p)");
    assert_near(fixture->problem->references[1].expected[0], 2, 0);
}

static void columns_names_a_table_with_no_header(void **state) {
    static const char *const tables[] = {"1,2|0.5,4", "1 2|0.5 4", "Run 7 of May|# x u|1;2|0,5;4",
                                         "a,b|1\t2|0.5\t4"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        char text[200];
        snprintf(text, sizeof text,
                 LINE "param columns = 1; data obs = \"%s\" columns (x, w); u = obs.w on obs",
                 tables[i]);
        const TermTable *table = compile_valid(*state, text)->terms[0].table;
        assert_int_equal(table->count, 2);
        assert_memory_equal(table->rows, ((double[]){1, 0, 2, 0.5, 0, 4}), 6 * sizeof(double));
    }
}

static void a_polygon_is_read_from_a_coordinate_file(void **state) {
    const ProblemInfo *info =
        compile_valid(*state, "domain (x, y) in scale(polygon(\"NACA 64 012|  1.0  0.0| 0.5  "
                              "0.1|0.0 0.0|0.5 -0.1|1.0 0.0\"), 2)");
    assert_int_equal(info->domain.shape->vertex_count, 4);
    assert_near(evaluate(*state, "integral(1)"), 0.4, 1e-14);
}

static void a_law_is_evaluated_at_any_expression(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture, LINE "data lab = \"T,k|2,9|1,2|1.5,4.375|1.2,2.728|1.8,6.832\"\n"
                                "let k(s) = interpolate(lab.k, lab.T, s); div(k(u)*grad(u)) = 0");
    double u = exp(0.3);
    assert_near(evaluate(fixture, "k(u)"), 1 + u * u * u, 1e-12);
    assert_near(evaluate(fixture, "diff(k(u), x)"), 3 * u * u * u, 1e-11);
    assert_near(evaluate(fixture, "k(x) + k(10*u)"), 11, 1e-12);
    assert_near(evaluate(fixture, "interpolate(lab.T, lab.k, 4.375)"), 1.5, 1e-12);
    assert_int_equal(fixture->problem->table_law_count, 1);
}

static void invalid_units_and_tables_are_reported(void **state) {
#define LAB LINE "data lab = \"T,k|1,2|2,3\", other = \"T,k|1,2|1,3|2,4\"\n"
    static const ErrorCase cases[] = {
        {"param a = 3 [blargs]", "1:11: error: `blargs` is not a known unit"},
        {"param a = 3 [s since 2000-01-01]", "not a multiple of an SI unit"},
        {"param a = 10^3 [mm]", "an exponent has no unit"},
        {LINE "param a = 1 [m]; data obs = \"x,u (blargs)|0,1\"; u = obs.u on obs",
         "column 'u': `blargs` is not a known unit"},
        {"data obs = \"1,2\" columns (x, t, u)", "has 2 columns, but this names 3"},
        {"data obs = \"1,2\" columns (x, x)", "two columns are named `x`"},
        {"data obs = \"a,b\" columns (x, u)", "no row of numbers"},
        {"data obs = \"1,2|3\" columns (x, u)", "the first row has 2"},
        {"let a = \"b\" columns (x, u)", "takes no `columns`"},
        {"shape s = polygon(\"0,0,0|1,0,0|1,1,0\")", "needs 2 columns"},
        {"shape s = polygon(\"0,0|1,|1,1\")", "vertex 2 of table.csv has an empty cell"},
        {"shape s = polygon(\"0,0|1,1|1,0|0,1\")", "cross"},
        {LAB "u = interpolate(lab.k, u)", "one argument or three"},
        {LAB "u = interpolate(lab.k, u, u)", "a table's column"},
        {LAB "u = interpolate(lab.k, other.T, v)", "the same table"},
        {LAB "u = interpolate(other.k, other.T, v)", "different values at T = 1"},
    };
    assert_error_cases(*state, cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(quantities_are_in_si_units),
        SEMA_TEST(table_units_are_converted_only_if_the_problem_has_units),
        SEMA_TEST(columns_of_complex_parts_keep_their_names),
        SEMA_TEST(columns_names_a_table_with_no_header),
        SEMA_TEST(a_polygon_is_read_from_a_coordinate_file),
        SEMA_TEST(a_law_is_evaluated_at_any_expression),
        SEMA_TEST(invalid_units_and_tables_are_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
