#include "geometry/sampler.h"
#include "tests/sema/sema_fixture.h"

static void terms_get_their_kinds(void **state) {
    static const struct {
        const char *text;
        TermKind kind;
        AxisMask free_axes;
    } cases[] = {
        {EVOLVING "u_t = u_xx", TERM_PDE, 3},
        {EVOLVING "u = 0 where x < 0.5", TERM_PDE, 3},
        {EVOLVING "u = 0 on boundary", TERM_BC, 3},
        {EVOLVING "u = 0 at t = 0", TERM_IC, 3},
        {EVOLVING "u = 0 at t = 0.1*3 - 0.3", TERM_IC, 3},
        {EVOLVING "u = 0 on boundary and t = 0", TERM_IC, 3},
        {EVOLVING "u = 0 on t = 0 except x = 0", TERM_IC, 3},
        {EVOLVING "u = 0 on t = 0 or x = 0", TERM_BC, 3},
        {EVOLVING "u = 0 at t = 1", TERM_BC, 3},
        {EVOLVING "u(x, 0) = sin(x)", TERM_IC, 1},
        {EVOLVING "field q(x); u_t(x, 0) = q", TERM_IC, 1},
        {EVOLVING "u(0, t) = u(1, t)", TERM_BC, 2},
        {EVOLVING "u(0, t) = integral(u)", TERM_BC, 2},
        {EVOLVING "u(x, 0) = u(x, 1)", TERM_BC, 1},
        {EVOLVING "u(0, t) = v", TERM_PDE, 3},
        {EVOLVING "field q(x); q_x = 1", TERM_PDE, 1},
        {EVOLVING "integral(u) = 1", TERM_PDE, 2},
        {EVOLVING "u_t = if(t > 0.25, u(x, t - 0.25), 1)", TERM_PDE, 3},
        {EVOLVING "u_t = u(x, t - 0.25) where t >= 0.25", TERM_PDE, 3},
        {EVOLVING "periodic x; u_t = u(x + 0.5, t)", TERM_PDE, 3},
        {EVOLVING "u(x, t + 1) = u at t = 0", TERM_IC, 3},
        {LINE "integral(u) = 1", TERM_BC, 0},
        {LINE "u(0) = 1 weight x", TERM_BC, 1},
        {LINE "u(x/2) = 1 weight 1/x", TERM_PDE, 1},
        {LINE "u = integral(u(x - s), s, 0, x)", TERM_PDE, 1},
        {"time t in [1, 2]; field y; y(1) = 1", TERM_IC, 0},
        {"domain (x, y) in disk((0, 0), 1); field u; u = u(-y, x) on boundary", TERM_BC, 3},
        {LINE "data obs = \"x,u|0,1\"; u = obs.u on obs", TERM_DATA, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Term *term = compile_valid(*state, cases[i].text)->terms;
        if (term->kind != cases[i].kind || term->free_axes != cases[i].free_axes)
            fail_msg("%s", cases[i].text);
    }
}

static void a_residual_is_left_minus_right(void **state) {
    SemaFixture *fixture = *state;
    const ProblemInfo *info =
        compile_valid(fixture, PLANE "unknown D = 1\n(u, D) = (x, y) where x < y weight 2*x\n"
                                     "wall: 0 = grad(u) on x = 0\ndn(u) = 1 at y = 1");
    const TermExprs *terms = fixture->problem->terms;
    assert_near(value_of(fixture, terms[0].residuals[0]), exp(1.3) - 0.3, 1e-12);
    assert_near(value_of(fixture, terms[0].residuals[1]), 6.5, 1e-12);
    assert_near(value_of(fixture, terms[0].where), 1, 0);
    assert_near(value_of(fixture, terms[0].weight), 0.6, 1e-15);
    assert_int_equal(info->terms[1].output_count, 2);
    assert_near(value_of(fixture, terms[1].residuals[1]), -2 * exp(1.3), 1e-12);
    assert_near(value_of(fixture, terms[2].residuals[0]), 2.2 * exp(1.3) - 1, 1e-12);
    assert_string_equal(info->terms[0].label, "pde 1");
    assert_string_equal(info->terms[1].label, "wall");
    assert_string_equal(info->terms[2].label, "bc 2");
}

static void sets_cover_the_right_points(void **state) {
    static const struct {
        const char *set;
        int dimension;
        double measure;
    } cases[] = {
        {"", 2, 8 - M_PI / 4},
        {"on boundary", 1, 12 + M_PI},
        {"on hole", 1, M_PI},
        {"on boundary except hole or x = 0", 1, 10},
        {"on (boundary except hole) or x = 0", 1, 12},
        {"on x = 0 or x = 4 and y = 0", 1, 2},
        {"at x = 3", 1, 2},
        {"at y = 1", 1, 3},
        {"on x = 3", 0, 2},
        {"at x = 3 and y = 1", 0, 1},
    };
    SemaFixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[200];
        snprintf(text, sizeof text,
                 "shape hole = disk((1, 1), 0.5); domain (x, y) in rect((0, 0), (4, 2)) - hole\n"
                 "field u; u = 0 %s",
                 cases[i].set);
        const ProblemInfo *info = compile_valid(fixture, text);
        const Sampler *sampler = sampler_create(&fixture->arena, &info->domain, info->terms[0].set);
        assert_int_equal(sampler_dimension(sampler), cases[i].dimension);
        assert_near(cases[i].dimension > 0 ? sampler_measure(sampler)
                                           : (double)sampler_point_count(sampler),
                    cases[i].measure, 1e-6);
        assert_int_equal(has_message(fixture, SEVERITY_WARNING, "write `at`"),
                         cases[i].measure == 2 && cases[i].dimension == 0);
    }
}

static void a_table_gives_rows(void **state) {
    SemaFixture *fixture = *state;
    const ProblemInfo *info =
        compile_valid(fixture, EVOLVING
                      "data obs = \"note,v,X,u|a,5,0.1,1|b,,0.2,2|c,,0.3,|d,8,7,4\"\n"
                      "let unused = obs.x\n(u, v) = (obs.u, obs.v) on obs and t = 1 where x < 1\n"
                      "data all = \"x,t,u,s|0,0,1,2|1,0.5,3,4|1,0.5,5,\"\nu = all.u at all and t = "
                      "0.5 weight all.s\n"
                      "field q(t); q = all.u on all");
    const TermTable *table = info->terms[0].table;
    assert_int_equal(table->count, 2);
    assert_int_equal(table->extra_count, 2);
    assert_memory_equal(table->rows, ((double[]){0.1, 1, 0, 1, 5, 0.2, 1, 0, 2, 5}),
                        10 * sizeof(double));
    assert_memory_equal(table->measured, ((bool[]){true, true, true, false}), 4);
    assert_string_equal(fixture->problem->terms[0].column_names[1], "obs.v");
    assert_near(value_of(fixture, fixture->problem->terms[0].residuals[1]), exp(2.1) - 200, 1e-12);
    assert_true(
        has_message(fixture, SEVERITY_NOTE, "skip 3 measurements, the first in row 2 (line 3)"));
    assert_int_equal(info->terms[1].table->count, 1);
    assert_memory_equal(info->terms[1].table->rows, ((double[]){1, 0.5, 0, 3, 4}),
                        5 * sizeof(double));
    assert_int_equal(info->terms[2].table->count, 3);
}

static void invalid_terms_are_reported(void **state) {
    static const ErrorCase error_cases[] = {
        {LINE "x = 1", "reads no field"},
        {LINE "u = u", "once it is simplified"},
        {LINE "a: u = 1; a: v = 1", "already has the label"},
        {LINE "u = 0 on x = 2", "outside [0, 1]"},
        {LINE "u = 0 on x = 0.5", "write `at`"},
        {LINE "u = 0 on x = 0 and x = 1", "`or`"},
        {LINE "u = 0 on boundary except boundary", "no points"},
        {LINE "periodic x; u = 0 on boundary", "periodic coordinates have no boundary"},
        {"time t in [0, 1]; field u; u = 0 on boundary", "`at t = 0`"},
        {PLANE "shape s = disk((5, 5), 1); u = 0 on s", "boundary of that shape"},
        {LINE "shape s = disk((0, 0), 1); u = 0 on s", "space has 1"},
        {LINE "u = 0 on boundry", "`boundary`"},
        {LINE "u = 0 on x", "not a set"},
        {LINE "u = 0 on v = 0", "a coordinate is needed"},
        {PLANE "u = 0 on y = x", "must be constant"},
        {LINE "u = 0 where x > 2", "no points"},
        {PLANE "u = 0 on x = 0 where x > 0.5", "no points"},
        {LINE "u = 0 where u > 0", "cannot depend on a field"},
        {LINE "unknown D = 1; u = 0 weight D", "cannot depend on an unknown"},
        {LINE "u = 0 weight -1", "cannot be negative"},
        {LINE "u = 0 weight x - 0.5", "cannot be negative"},
        {LINE "u = 0 weight sqrt(-x)", "Inf or NaN"},
        {LINE "dn(u) = 0", "only on the boundary"},
        {PLANE "dn(u) = 0 at x = 0.5", "only on the boundary"},
        {EVOLVING "dn(u) = 0 at t = 0", "only on the boundary"},
        {LINE "u(2) = 0", "reads `u` outside the domain, at x = 2"},
        {EVOLVING "u_t = u(x, t - 1e-6)", "at x ="},
        {EVOLVING "u_t = if(t < 0.5, u(x, t - 0.25), 0)", "outside the domain"},
        {LINE "u = integral(v(s), s, 0, 2*x)", "reads `v` outside"},
        {LINE "u = integral(u(x + 0.5))", "outside the domain"},
        {"domain (x, y) in disk((0, 0), 1); field u; u(0.9, 0.9) = 0", "outside the domain"},
        {LINE "unknown a = 0.5; u(a) = 0", "cannot depend on a field or an unknown"},
    };
    assert_error_cases(*state, error_cases, COUNT_OF(error_cases));
}

#define OBSERVED EVOLVING "data obs = \"x,u,w|0,1,a|0.5,2,1|3,3,1\"\n"

static void invalid_table_uses_are_reported(void **state) {
    static const ErrorCase error_cases[] = {
        {OBSERVED "u = obs.u on obs", "no column for the coordinate t"},
        {OBSERVED "u = obs.u on obs and t = 0",
         "row 3 (line 4) of table.csv is outside the domain, at x = 3"},
        {OBSERVED "u = obs.u on obs and t = 0 where x < 0", "no points"},
        {OBSERVED "u = obs.u on obs and t = 0 where x < 1 weight -obs.u", "negative"},
        {OBSERVED "u = obs.v on obs", "has no column `v`: its columns are `x`, `u`, `w`"},
        {OBSERVED "u = obs.w on obs", "table.csv"},
        {OBSERVED "u = obs.u", "only at its rows"},
        {OBSERVED "u = obs on obs", "name one of its columns"},
        {OBSERVED "u = diff(obs.u, x) on obs", "`interpolate(obs.k)`"},
        {OBSERVED "u = interpolate(x)", "a table's column"},
        {OBSERVED "u = 0 on obs or boundary", "joined to slices"},
        {OBSERVED "u = 0 on obs and boundary", "only to slices"},
        {OBSERVED "data b = \"x,t,u|0,0,0\"; u = obs.u on b", "reads a column of `obs`"},
        {LINE "data obs = \"x,u|0,1|,2\"; u = obs.u on obs",
         "row 2 (line 3) of table.csv has no value"},
    };
    assert_error_cases(*state, error_cases, COUNT_OF(error_cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(terms_get_their_kinds),       SEMA_TEST(a_residual_is_left_minus_right),
        SEMA_TEST(sets_cover_the_right_points), SEMA_TEST(a_table_gives_rows),
        SEMA_TEST(invalid_terms_are_reported),  SEMA_TEST(invalid_table_uses_are_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
