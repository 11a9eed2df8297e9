#include "geometry/csg/shape.h"
#include "ir/inside.h"
#include "ir/passes/jumps.h"
#include "sema/check.h"
#include "support/random.h"
#include "tests/ir/ir_fixture.h"

#define LINE "domain x in [-1, 1]; field u\n"
#define SQUARE "domain x in [-1, 1], y in [-1, 1]; field u\n"

static void assert_inside_agrees(IrFixture *fixture, const Shape *shape, Random *random) {
    Axis axes[] = {{"x", AXIS_SPACE, -2, 2, false, {0}},
                   {"y", AXIS_SPACE, -2, 2, false, {0}},
                   {"z", AXIS_SPACE, -2, 2, false, {0}}};
    Domain domain = {axes, shape->dimension, shape->dimension, shape};
    const Expr *inside = expr_inside(fixture->graph, nullptr, shape,
                                     (const Expr *[]){fixture->x, fixture->y, fixture->z});
    Interpreter *interpreter = interpreter_create(&fixture->arena, &inside, 1);
    for (int i = 0; i < 300; i++) {
        double point[3], actual = 0;
        for (int axis = 0; axis < 3; axis++)
            point[axis] = 2.4 * random_uniform(random) - 1.2;
        interpreter_run(interpreter, &(Environment){.coordinates = point}, &actual);
        assert_int_equal(actual != 0, domain_contains(&domain, point, 0));
    }
}

static void inside_agrees_with_the_geometry(void **state) {
    Random random = {5};
    for (int count = 5; count < 25; count++) {
        double star[2 * 25];
        for (int i = 0; i < count; i++) {
            double angle = (count % 2 ? 2 : -2) * M_PI * i / count;
            double radius = 0.2 + random_uniform(&random);
            star[2 * i] = radius * cos(angle);
            star[2 * i + 1] = radius * sin(angle);
        }
        assert_inside_agrees(
            *state, &(Shape){SHAPE_POLYGON, 2, .vertices = star, .vertex_count = count}, &random);
    }
    static const double notched[] = {-1, -1,  0, -1,   1, -1,   1, 1,  0.3,
                                     1,  0.3, 0, -0.3, 0, -0.3, 1, -1, 1};
    assert_inside_agrees(*state, &(Shape){SHAPE_POLYGON, 2, .vertices = notched, .vertex_count = 9},
                         &random);
    Shape box = {SHAPE_BOX, 3, .a = {-1, -0.5, -1}, .b = {0.5, 1, 1}};
    Shape ball = {SHAPE_ELLIPSOID, 3, .a = {0.2, 0, 0}, .b = {0.9, 0.9, 0.9}};
    Shape rod = {SHAPE_CYLINDER, 3, .a = {-1, -1, 0}, .b = {0.5, 0.7, 0.4}, .radius = 0.6};
    for (ShapeKind kind = SHAPE_UNION; kind <= SHAPE_INTERSECTION; kind++) {
        Shape pair = {kind, 3, .left = &box, .right = &rod};
        assert_inside_agrees(*state, &(Shape){SHAPE_UNION, 3, .left = &pair, .right = &ball},
                             &random);
    }
}

static void derivatives_of_jumps_are_refused(void **state) {
    static const char *const texts[] = {
        LINE "u_xx = diff(if(x < 0, 1, 2), x)",
        LINE "let k = if(x < 0, 1, 2); diff(k*u_x, x) = 0",
        LINE "let k = sign(x); let f = k_x; u_xx = f",
        LINE "diff(floor(3*x)*u, x) = 0",
        LINE "diff(abs(x)*u, x, 2) = 0",
        LINE "laplace(if(x < 0, 1, 2)*u) = 0",
        LINE "grad(div(if(x < 0, 1, 2)*grad(u))) = 0",
        LINE "div(if(x < 0, 1, 2)*grad(u))^2 = 1",
        LINE "div(if(x < 0, 1, 2)*grad(u_xx)) = 1",
        LINE "unknown a = 0.2; div(if(x < a, 1, 2)*grad(u)) = 0",
        LINE "u = diff(integral(if(exp(s) < 1, 1, 2), s, -1, x), x)",
        SQUARE "div(if(x < 0, 1, 2)*(u, u)) = 0",
        SQUARE "grad(if(inside(disk((0.3, 0.4), 0.001)), 1, 0)*u) = 0",
        SQUARE "grad(if(inside(rect((0.3, 0.4), (0.301, 0.401))), 1, 0)*u) = 0",
        "time t in [0, 2]; field u; diff(if(t < 1, 1, 2)*u, t) = 1",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (try_compile(*state, texts[i]))
            fail_msg("accepted: %s", texts[i]);
        assert_reported(*state, "cannot differentiate this, because it jumps at");
    }
}

static void jumps_at_a_fields_threshold_are_refused(void **state) {
    static const char *const texts[] = {
        LINE "div(if(u < 273.15, 2, 1)*grad(u)) = 0",
        LINE "diff(u + if(u > 0, 80, 0), x) = u_xx",
        LINE "laplace(max(u - 1, 0)) = u",
        LINE "diff(sign(u_x) + u_x, x) = 1",
        LINE "diff(floor(4*u), x) = u",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (try_compile(*state, texts[i]))
            fail_msg("accepted: %s", texts[i]);
        assert_reported(*state, "crosses a threshold");
    }
}

static void a_tie_lies_on_the_positive_side_of_an_interface(void **state) {
    const Problem *open = compile_or_fail(*state, LINE "div(if(x < 0, 1, 2)*grad(u)) = 0");
    assert_true(value_at(open->input_features[0], 0.5, 0, 0) > 0);
    const Problem *closed = compile_or_fail(*state, LINE "div(if(x <= 0, 1, 2)*grad(u)) = 0");
    assert_true(value_at(closed->input_features[0], -0.5, 0, 0) > 0);
}

static void continuous_piecewise_expressions_are_accepted(void **state) {
    static const char *const texts[] = {
        LINE "u_xx = diff(abs(x), x)",
        LINE "u_xx = diff(abs(x)^3, x, 2) + diff(max(x, 0)^2, x, 2)",
        LINE "u_xx = diff(if(x < -0.5, x + 1, if(x < 0.5, 0.5, 1 - x)), x)",
        LINE "u_xx = diff(if(abs(x) > 1e-8, sin(x)/x, 1), x, 2)",
        LINE "u_xx = diff(if(x > 0, exp(-1/x), 0), x, 2)",
        LINE "u_xx = diff(if(x < 1, x, 7) + if(x < -3, 5, x), x)",
        LINE "div(abs(x)*grad(u)) = if(x < 0, 1, 2)",
        LINE "diff(if(u > 0, u^2, 0), x) = 1",
        LINE "laplace(max(u, 0)^2 + abs(u)^1.2 + u*abs(u)) + div(abs(u_x)^0.3*sign(u_x)) = 1",
        LINE "div(u*grad(log(max(u, 1e-12)))) = if(u > 1, 1, 0)",
        LINE "field c in [0, inf]; laplace(abs(c)) = u",
        LINE "u = diff(integral(if(s < x, s, 2)*u(s), s, -1, 1), x)",
        LINE "let k = sign(x); let unused = k_x; u_xx = k",
        SQUARE "diff(if(y < 0, 1, 2)*u, x) = 0",
        SQUARE "div((if(y < 0, 1, 2)*u_x, u_y)) = 0",
        SQUARE "let r = norm((x, y)); laplace(u) = laplace(if(r > 1e-8, sin(r)/r, 1))",
        SQUARE "laplace(u) = 0; dn(if(y < 0, 1, 2)*u) = 1 on y = 1",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const ProblemInfo *info = &compile_or_fail(*state, texts[i])->info;
        assert_false(info->terms[info->term_count - 1].on_interface);
        assert_reported(*state, nullptr);
    }
}

// Each has `exact` answers that keep the flux, if `right`, or else only solve the pieces.
static void assert_interfaces(IrFixture *fixture, const char *text, int interfaces, int added,
                              bool right) {
    const Problem *problem = compile_or_fail(fixture, text);
    assert_reported(fixture, nullptr);
    const ProblemInfo *info = &problem->info;
    assert_int_equal(info->input_feature_count, interfaces);
    const ExactCheck *checks =
        check_exact_solution(&fixture->arena, problem, &fixture->diagnostics);
    int failures = 0;
    for (int i = 0; i < info->term_count; i++) {
        assert_int_equal(info->terms[i].kind, i < info->term_count - added ? TERM_PDE : TERM_BC);
        assert_true(info->terms[i].kind == TERM_BC || checks[i].outcome == EXACT_HOLDS);
        failures += checks[i].outcome == EXACT_FAILS;
    }
    assert_int_equal(failures == 0, right);
}

static void materials_get_their_conditions(void **state) {
#define LAYERS SQUARE "let k = if(y < 0, 1, 4); 3*div(k*grad(u))/k = 0\n"
    assert_interfaces(*state, LAYERS "exact u = x + y/k", 1, 1, true);
    assert_interfaces(*state, LAYERS "exact u = x + y", 1, 1, false);
#define DISK(test) SQUARE "let r = norm((x, y)); div(if(" test ", 3, 1)*grad(u)) = 0\n"
    assert_interfaces(*state, DISK("r < 0.5") "exact u = if(r < 0.5, x/2, x - x/8/r^2)", 1, 1,
                      true);
    assert_interfaces(*state, DISK("inside(disk((0, 0), 0.5))") "exact u = x", 1, 1, false);
    assert_interfaces(*state,
                      LINE "let k = if(abs(x) < 0.5, 2, 1); div(k*grad(u)) = 0\n"
                           "exact u = x - max(-0.5, min(x, 0.5))/2",
                      2, 2, true);
    assert_interfaces(*state,
                      LINE "div((if(x < 0, 1, 2) + if(0 <= 3*x, 1, 0) + sign(-x))*grad(u)) = 0\n"
                           "exact u = x",
                      0, 0, true);
    assert_interfaces(*state,
                      LINE "div(if(x < 0, 1, 2)*grad(u)) + u_xx = 0; exact u = x/if(x < 0, 2, 3)",
                      1, 1, true);
    assert_interfaces(*state,
                      SQUARE "div(if(inside(rect((0, 0), (0.01, 0.01))), 2, 1)*grad(u)) = 0\n"
                             "exact u = 1",
                      4, 4, true);
}

// The text gives `count` inputs and no term. The last input is `left` and `right` at x = -0.9 and
// 0.9.
static void assert_source_inputs(IrFixture *fixture, const char *text, int count, double left,
                                 double right) {
    const Problem *problem = compile_or_fail(fixture, text);
    assert_false(problem->info.terms[problem->info.term_count - 1].on_interface);
    assert_int_equal(problem->info.input_feature_count, count);
    if (count > 0) {
        assert_near(value_at(problem->input_features[count - 1], -0.9, 0, 0), left, 1e-14);
        assert_near(value_at(problem->input_features[count - 1], 0.9, 0, 0), right, 1e-14);
    }
}

static void a_source_that_jumps_gets_an_input_of_the_equations_order(void **state) {
    assert_source_inputs(*state, LINE "u_xx = if(x < 0.5, 1, 0)", 1, 0, 0.16);
    assert_source_inputs(*state, LINE "u_xxx = sign(x + 0.5)*u", 1, 0.064, 0);
    assert_source_inputs(*state, LINE "u_x = 1 where x < 0.5; u_x = 2 where x > 0.5", 1, 0, 0.4);
    assert_source_inputs(*state, LINE "field v; u_x = if(x < 0.5, 1, 0); v_xx = u", 1, 0, 0.16);
    assert_source_inputs(*state, SQUARE "u_yy = if(x < 0, 1, 0)", 0, 0, 0);
    assert_source_inputs(*state, SQUARE "u_x + u_y = if(x < y, 1, 0)", 0, 0, 0);
    assert_source_inputs(*state, LINE "u_xx = if(x < 0, x, 0); u = sign(x) on boundary", 0, 0, 0);
    assert_source_inputs(*state, LINE "periodic x; u_xx = sign(x)", 0, 0, 0);
    assert_source_inputs(*state, LINE "u_xx = floor(10*x)", 0, 0, 0);
    assert_int_equal(compile_or_fail(*state, LINE "div(if(x < 0, 1, 2)*grad(u)) = sign(x)")
                         ->info.input_feature_count,
                     1);
}

static void other_fields_keep_their_slope(void **state) {
#define PAIR SQUARE "field c; let k = if(y < 0, 1, 4); div(k*grad(u)) = 0; exact u = y/k\n"
    assert_interfaces(*state, PAIR "laplace(c) = 0; exact c = y", 1, 2, true);
    assert_interfaces(*state, PAIR "laplace(c) = 0; exact c = abs(y)", 1, 2, false);
    assert_interfaces(*state, PAIR "c_yyyy = 0; exact c = abs(y)^3", 1, 2, false);
    assert_interfaces(*state, PAIR "c_y = 0; exact c = x", 1, 1, true);
}

static void interface_terms_exist_only_between_two_equations(void **state) {
#define SOLID SQUARE "field c; div(if(y < 0, 1, 4)*grad(u)) = 0\n"
    static const struct {
        const char *text;
        int interface_terms;
    } cases[] = {
        {SOLID "laplace(c) = 0 where y > 0", 1},
        {SOLID "laplace(c) = 0 where y >= 0; c = 0 where y < 0", 1},
        {SOLID "laplace(c) = 0 where y > 0.5", 1},
        {SOLID "laplace(c) = 0 where inside(rect((-1, 0), (1, 1)))", 1},
        {SOLID "laplace(c) = 0 where x > 0", 2},
        {SOLID "laplace(c) = 0 where y > 0 or x > 0", 2},
        {SOLID "laplace(c) = 0 where y > 0; laplace(c) = 1 where y < 0", 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Problem *problem = compile_or_fail(*state, cases[i].text);
        int count = 0;
        for (int t = 0; t < problem->info.term_count; t++) {
            const Expr *where = problem->terms[t].where;
            count += problem->info.terms[t].on_interface;
            if (problem->info.terms[t].on_interface && where)
                assert_near(value_at(where, 0.5, 0, 0), 1, 0);
        }
        assert_int_equal(count, cases[i].interface_terms);
    }
}

static void a_delta_is_a_jump_in_the_flux(void **state) {
    assert_interfaces(*state, LINE "-3*u_xx = 6*delta(x - 0.2); exact u = -abs(x - 0.2)", 1, 1,
                      true);
    assert_interfaces(*state, LINE "-3*u_xx = 6*delta(x - 0.2); exact u = abs(x - 0.2)", 1, 1,
                      false);
    assert_interfaces(*state, LINE "u_xx = delta(1 - 4*x); exact u = abs(x - 0.25)/8", 1, 1, true);
    assert_interfaces(*state, LINE "u_xx = u*delta(x); exact u = 2 + abs(x)", 1, 1, true);
    assert_interfaces(*state, LINE "div(if(x < 0, 1, 2)*grad(u)) = delta(x); exact u = max(x, 0)/2",
                      1, 1, true);
    assert_interfaces(*state, LINE "2*u_xxxx = delta(x); exact u = abs(x)^3/24", 1, 1, true);
    assert_interfaces(*state, LINE "2*u_xxxx = delta(x); exact u = abs(x)^3/24 + x*abs(x)", 1, 1,
                      false);
    assert_interfaces(*state, SQUARE "laplace(u) = y*delta(x); exact u = y*abs(x)/2", 1, 1, true);
    assert_interfaces(
        *state,
        SQUARE
        "let r = norm((x, y)); laplace(u) = delta(r - 0.5); exact u = if(r < 0.5, 0, log(2*r)/2)",
        1, 1, true);
    static const char *const errors[][2] = {
        {LINE "u_xx = delta(x - 1)", "nowhere inside the domain"},
        {LINE "u_x = delta(x)", "fields are continuous"},
        {LINE "u_xx = delta(u)", "cannot depend on a field"},
        {LINE "u_xx = diff(delta(x), x)", "cannot differentiate"},
        {LINE "u_xx = integral(delta(x))", "cannot be integrated"},
        {LINE "let f = x*delta(x); u_xx = f(x/2)", "at other arguments"},
        {LINE "time t in [0, 1]; u_t = delta(t - 0.5)", "must depend on space"},
        {SQUARE "laplace(u) = delta(x)*delta(y)", "cannot multiply another"},
        {SQUARE "dn(u) = delta(x) on y = 1", "part of a condition"},
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        assert_null(try_compile(*state, errors[i][0]));
        assert_reported(*state, errors[i][1]);
    }
}

static void a_stress_gives_a_condition_for_each_row(void **state) {
    const Problem *problem =
        compile_or_fail(*state, SQUARE "field v; use elasticity; let E = if(x + y < 0, 1, 5)\n"
                                       "div(plane_strain((u, v), E, 0.3)) = 0");
    assert_int_equal(problem->info.term_count, 2);
    assert_true(problem->info.terms[1].on_interface);
    assert_int_equal(problem->info.terms[1].output_count, 2);
    assert_string_equal(problem->info.terms[1].label, "pde 1 flux 1");
}

static void periodic_materials_have_periodic_kinks(void **state) {
#define CELL SQUARE "periodic x; let k = if(x < 0, 1, 3); div(k*(grad(u) + (1, 0))) = 0\n"
    assert_interfaces(*state, CELL "exact u = -abs(x)/2", 2, 2, true);
    assert_interfaces(*state, CELL "exact u = 0", 2, 2, false);
    const Problem *problem = compile_or_fail(
        *state, SQUARE "periodic x; div(if(inside(disk((0.2, 0), 0.5)), 1, 3)*grad(u)) = 0");
    assert_int_equal(problem->info.input_feature_count, 1);
    const Expr *level = problem->input_features[0];
    assert_near(value_at(level, -1, 0.1, 0), value_at(level, 1, 0.1, 0), 0);
    assert_near(value_at(level, 0.7, 0, 0), 0, 1e-14);
}

static void a_piecewise_factor_outside_the_derivative_gives_a_warning(void **state) {
    compile_or_fail(*state, SQUARE "if(y < 0, 1, 4)*laplace(u) = 1");
    assert_reported(*state, "flux is not conserved");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(inside_agrees_with_the_geometry),
        IR_TEST(derivatives_of_jumps_are_refused),
        IR_TEST(jumps_at_a_fields_threshold_are_refused),
        IR_TEST(a_tie_lies_on_the_positive_side_of_an_interface),
        IR_TEST(continuous_piecewise_expressions_are_accepted),
        IR_TEST(materials_get_their_conditions),
        IR_TEST(a_source_that_jumps_gets_an_input_of_the_equations_order),
        IR_TEST(other_fields_keep_their_slope),
        IR_TEST(interface_terms_exist_only_between_two_equations),
        IR_TEST(a_delta_is_a_jump_in_the_flux),
        IR_TEST(a_stress_gives_a_condition_for_each_row),
        IR_TEST(periodic_materials_have_periodic_kinks),
        IR_TEST(a_piecewise_factor_outside_the_derivative_gives_a_warning),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
