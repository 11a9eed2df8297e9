#include "geometry/csg/shape.h"
#include "tests/sema/sema_fixture.h"

static void axes_are_ordered_space_time_varied(void **state) {
    const Domain *domain =
        &compile_valid(*state, "vary nu in [1, 2]; time t in [0, 3]; let L = 4, w = t\n"
                               "domain (x, y) in disk((1, 0), 2), z[2] in [0, L]\nperiodic z[2], t")
             ->domain;
    static const Axis expected[] = {
        {"x", AXIS_SPACE, -1, 3, false, {0}},   {"y", AXIS_SPACE, -2, 2, false, {0}},
        {"z[1]", AXIS_SPACE, 0, 4, false, {0}}, {"z[2]", AXIS_SPACE, 0, 4, true, {0}},
        {"t", AXIS_TIME, 0, 3, true, {0}},      {"nu", AXIS_VARIED, 1, 2, false, {0}},
    };
    assert_int_equal(domain->axis_count, COUNT_OF(expected));
    assert_int_equal(domain->space_count, 4);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(domain->axes[i].name, expected[i].name);
        assert_int_equal(domain->axes[i].role, expected[i].role);
        assert_near(domain->axes[i].low, expected[i].low, 1e-9);
        assert_near(domain->axes[i].high, expected[i].high, 1e-9);
        assert_int_equal(domain->axes[i].periodic, expected[i].periodic);
    }
    assert_int_equal(expression_in(*state, "w").items[0]->index, 4);
}

static void shapes_hold_the_right_points(void **state) {
    static const struct {
        const char *text;
        double inside[3], outside[3];
    } cases[] = {
        {"domain (x, y) in ellipse((0, 0), (2, 1))", {1.9, 0}, {0, 1.1}},
        {"domain (x, y) in polygon((0, 0), (2, 0), (0, 1), (0, 0))", {1, 0.4}, {1, 0.6}},
        {"shape disk = disk((0, 0), 1); domain (x, y) in disk - disk((0, 0), 0.5)",
         {0.7, 0},
         {0.2, 0}},
        {"domain (x, y) in disk((3, 0), 1) + disk((0, 0), 1) & rect((0, 0), (1, 1))",
         {3, 0},
         {0.1, -0.1}},
        {"domain (x, y, z) in box((0, 0, 0), (1, 2, 3)) - ball((0, 0, 0), 1)",
         {1, 2, 2.5},
         {0.1, 0.1, 0.8}},
        {"domain (x, y, z) in cylinder((0, 0, 0), (0, 0, 2), 0.5)", {0.4, 0, 1.9}, {0.4, 0.4, 1}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Domain *domain = &compile_valid(*state, cases[i].text)->domain;
        assert_true(domain_contains(domain, cases[i].inside, 0));
        assert_false(domain_contains(domain, cases[i].outside, 0));
    }
}

static void fields_and_unknowns_have_axes_and_bounds(void **state) {
    const ProblemInfo *info =
        compile_valid(*state, "field u, c in [0, inf]; domain x[2] in [0, 1]; time t in [0, 1]\n"
                              "field q(x), r(t) in [-inf, 2]; unknown D = 0.5 in [0, 1], E = -3");
    assert_int_equal(info->field_count, 4);
    assert_true(info->fields[0].axes == 7 && info->fields[2].axes == 3 &&
                info->fields[3].axes == 4);
    assert_true(info->fields[0].low == -INFINITY && info->fields[0].high == INFINITY);
    assert_true(info->fields[1].low == 0 && info->fields[3].high == 2);
    assert_true(info->unknowns[0].guess == 0.5 && info->unknowns[0].high == 1);
    assert_true(info->unknowns[1].guess == -3 && info->unknowns[1].low == -INFINITY);
}

static void params_stay_symbols_and_are_marked(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture,
                  "param a = 1, L = 2*a, n = 2, edge = 0, top = 3, cut = 1, k = 5, guess = 1\n"
                  "domain x in [0, L]; field u in [0, top]; unknown D = guess\n"
                  "diff(u, x, n) = k*D where x < cut\nu = 0 at x = edge");
    const Problem *problem = fixture->problem;
    for (int i = 0; i < problem->param_count; i++)
        assert_int_equal(problem->params[i].structural, i < 6);
    assert_true(expr_has_symbol(problem->params[1].definition, SYMBOL_PARAM));
    assert_true(expr_has_symbol(problem->terms[0].residuals[0], SYMBOL_PARAM));
}

static void set_overrides_a_param_and_what_follows(void **state) {
    SemaFixture *fixture = *state;
    const char *text = "param ν = 1, L = 2*ν, c = (1, 2); domain x in [0, L]; let f = 1";
    *fixture = (SemaFixture){.overrides = {"ν=5", " ν = π/2", "c=(3, L)"}};
    assert_near(compile_valid(fixture, text)->domain.axes[0].high, M_PI, 1e-15);
    assert_true(expr_is(fixture->problem->params[0].definition, M_PI / 2));
    assert_string_equal(fixture->problem->params[3].name, "c[2]");
    assert_near(fixture->problem->params[3].value, M_PI, 1e-15);
    static const ErrorCase failures[] = {
        {"l=1", "did you mean `L`?"},
        {"steps=1", "`adam.steps`"},
        {"f=1", "`f` is a `let`"},
        {"L", "has no value"},
        {"L=", "expected a value"},
        {"L=0,5", "decimal point"},
        {"L=abc", "`abc` is not declared"},
        {"L=(1, 2)", "`L` is a number"},
        {"L=1/0", "infinite"},
        {"adam.step=1", "steps"},
        {"adan.steps=1", "adam"},
    };
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        fixture->overrides[0] = failures[i].text;
        fixture->overrides[1] = nullptr;
        assert_error_cases(fixture, &(ErrorCase){text, failures[i].fragment}, 1);
    }
}

static void exact_and_reference_pair_actual_with_expected(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture, "domain x in [0, 1]; time t in [0, 1]; field T; unknown D = 1\n"
                           "reference \"X,t,other,T,U[2]|0,0,9,1,|0.5,1,9,2,3|7,0,9,4,\"\n"
                           "let U = (T, T_x); exact T = x, U = 0, D = 2");
    const Problem *problem = fixture->problem;
    assert_int_equal(problem->exact_count, 3);
    assert_near(value_of(fixture, problem->exacts[0].actual.items[0]), exp(1.3), 1e-12);
    assert_near(value_of(fixture, problem->exacts[0].expected.items[0]), 0.3, 0);
    assert_int_equal(problem->exacts[1].expected.count, 2);
    assert_int_equal(problem->reference_count, 2);
    const Reference *references = problem->references;
    assert_int_equal(references[0].count, 2);
    assert_memory_equal(references[0].coordinates, ((double[]){0, 0, 0.5, 1}), 4 * sizeof(double));
    assert_string_equal(references[1].name, "U[2]");
    assert_true(references[1].count == 1 && references[1].expected[0] == 3);
    assert_true(has_message(fixture, SEVERITY_WARNING, "outside the domain"));
}

static void invalid_declarations_are_reported(void **state) {
    static const ErrorCase error_cases[] = {
        {"domain x in [0, 1], t in [0, 1]", "`time t in [0, 1]`"},
        {"domain x in [1, 0]; field u; u = x", "is empty"},
        {"domain x in (0, 1)", "square brackets"},
        {"domain x in [0, 0,5]", "two bounds"},
        {"domain x in [0, inf]", "can only be a bound of a field"},
        {"domain x in [-1e308, 1e308]", "too wide"},
        {"domain x in [0, 1], y in [0, x]", "must be constant"},
        {"domain x in [0, 1]; let h = 1 + x; domain y in [0, h]", "must be constant"},
        {"domain x in [0, 1], x in [0, 2]", "already declared"},
        {"domain (x, y) in [0, 1]", "its own range"},
        {"domain (x, y) in ball((0, 0, 0), 1)", "needs 3 coordinates"},
        {"domain z in [0, 1], (x, y) in disk((0, 0), 1)", "comes first"},
        {"domain (x, y) in circle((0, 0), 1)", "`disk`"},
        {"domain (x, y) in disk(0, 0, 1)", "`disk((0, 0), 1)`"},
        {"domain (x, y) in disk(0, 1)", "cannot take a number"},
        {"domain (x, y) in disk((0, 0), -1)", "empty"},
        {"domain (x, y) in disk((0, 0), 1) - disk((0, 0), 2)", "empty"},
        {"domain (x, y) in polygon((0, 0), (1, 1), (1, 0), (0, 1))", "crosses itself"},
        {"shape s = disk((0, 0), 1) + ball((0, 0, 0), 1)", "3 dimensions"},
        {"shape s = disk((0, 0), 1) * disk((0, 0), 2)", "joined with"},
        {"shape s = 1", "a shape is needed"},
        {"domain x[0] in [0, 1]", "at least one"},
        {"domain x[64] in [0, 1]; time t in [0, 1]", "limit of 64"},
        {"time t in [0, 1], s in [0, 1]", "only one time"},
        {"domain (x, y) in disk((0, 0), 1); periodic x", "cannot be periodic"},
        {LINE "periodic u", "a coordinate is needed"},
        {LINE "param f = sin(x)", "is a `let`"},
        {"param a = sqrt(-1)", "not a number"},
        {EVOLVING "field q(t, x)", "in the order x, t"},
        {LINE "field c in [1, 1]", "is empty"},
        {LINE "unknown D = 2 in [0, 1]", "outside its bounds"},
        {LINE "exact x = 1", "`x` is a coordinate"},
        {LINE "exact u = v", "cannot depend on a field"},
        {LINE "exact u = (1, 2)", "`u` is a number"},
        {LINE "exact u = 1; exact u = 2", "already has"},
        {LINE "unknown D = 1; exact D = x", "depends on x"},
        {LINE "reference \"x,w|0,1\"", "named like a field"},
        {PLANE "reference \"x,u|0,1\"", "no column for the coordinate y"},
        {"domain x in [0, 1]; time t in [0, 1]; field T; reference \"x,T|0,1\"", "coordinate t"},
        {LINE "use \"use 'main'\"", "cycle"},
        {LINE "use nothing\nu = f(x)", "no module"},
        {LINE "use \"|param a = b\"", "module.pde:2:11"},
        {"field u\nu = 1", "no coordinates"},
    };
    assert_error_cases(*state, error_cases, COUNT_OF(error_cases));
}

static void a_complete_problem_needs_domain_field_and_term(void **state) {
    static const ErrorCase error_cases[] = {
        {"", "no coordinates"},
        {"vary a in [0, 1]; field u; u = a", "no coordinates"},
        {"domain x in [0, 1]", "no field"},
        {LINE, "no equation"},
        {LINE "u = 1; loss { pde = 0 }", "switched off"},
    };
    SemaFixture *fixture = *state;
    assert_int_equal(compile_valid(fixture, "field u; param a = 1")->field_count, 1);
    fixture->must_be_complete = true;
    assert_error_cases(fixture, error_cases, COUNT_OF(error_cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(axes_are_ordered_space_time_varied),
        SEMA_TEST(shapes_hold_the_right_points),
        SEMA_TEST(fields_and_unknowns_have_axes_and_bounds),
        SEMA_TEST(params_stay_symbols_and_are_marked),
        SEMA_TEST(set_overrides_a_param_and_what_follows),
        SEMA_TEST(exact_and_reference_pair_actual_with_expected),
        SEMA_TEST(invalid_declarations_are_reported),
        SEMA_TEST(a_complete_problem_needs_domain_field_and_term),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
