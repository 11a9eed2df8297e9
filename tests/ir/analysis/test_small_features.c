#include "ir/analysis/knots.h"
#include "support/random.h"
#include "tests/ir/ir_fixture.h"

#define LINE "domain x in [0, 1]; field u; "
#define SQUARE "domain x in [0, 1], y in [0, 1]; field u; "
#define CUBE "domain x in [0, 1], y in [0, 1], z in [0, 1]; field u; "

// The nonnegative nodes of the 11-point Gauss rule on [-1, 1].
static const double gauss_nodes[] = {0, 0.269543, 0.519096, 0.730152, 0.887063, 0.978229};

static const SmallFeature *find_feature_near(const ProblemInfo *info, const double *point) {
    // NOLINTBEGIN(*ArrayBound): `point` has one entry for each axis
    const SmallFeature *best = nullptr;
    for (int i = 0; i < info->small_feature_count; i++) {
        const SmallFeature *it = &info->small_features[i];
        bool is_near = true;
        for (int axis = 0; axis < info->domain.axis_count; axis++) {
            double margin = it->axes & axis_bit(axis) ? it->resolution[axis] / 2 : 0;
            is_near &=
                it->low[axis] - margin <= point[axis] && point[axis] <= it->high[axis] + margin;
        }
        best = is_near && !best ? it : best;
    }
    // NOLINTEND(*ArrayBound)
    return best;
}

// The largest value of `expr` at the Gauss points of the 3^d cells around `point`, on a randomly
// shifted grid of the feature's resolution.
static double sample_around(IrFixture *fixture, const Problem *problem, const Expr *expr,
                            const SmallFeature *feature, const double *point, Random *random) {
    int axis_count = problem->info.domain.axis_count, count = 1;
    double shifts[3], maximum = 0;
    for (int axis = 0; axis < axis_count; axis++) {
        shifts[axis] = random_uniform(random) - 0.5;
        count *= feature->axes & axis_bit(axis) ? 33 : 1;
    }
    Interpreter *interpreter = interpreter_create(&fixture->arena, &expr, 1);
    for (int i = 0; i < count; i++) {
        double sample[3] = {point[0], point[1], point[2]}, value = 0;
        for (int axis = 0, rest = i; axis < axis_count; axis++) {
            if (!(feature->axes & axis_bit(axis)))
                continue;
            int node = rest % 11 - 5, cell = rest / 11 % 3 - 1;
            double offset = node < 0 ? -gauss_nodes[-node] : gauss_nodes[node];
            sample[axis] += feature->resolution[axis] * (shifts[axis] + cell + offset / 2);
            rest /= 33;
        }
        interpreter_run(interpreter, &(Environment){.coordinates = sample}, &value);
        maximum = fmax(maximum, value);
    }
    return maximum;
}

static double get_covered_volume(const ProblemInfo *info) {
    double total = 0;
    for (int i = 0; i < info->small_feature_count; i++) {
        double volume = 1;
        for (int axis = 0; axis < info->domain.axis_count; axis++)
            volume *= info->small_features[i].high[axis] - info->small_features[i].low[axis];
        total += volume;
    }
    return total;
}

// Each source is a bump of height 1 through the point (a, b, c), of width w.
static void bumps_are_located_and_resolved(void **state) {
    static const struct {
        const char *domain, *source;
        double max_volume;
    } cases[] = {
        {LINE, "exp(-((x - a)/w)^2)", 0.1},
        {LINE, "exp(-(x^2 - 2*a*x + a^2)/w^2)", 0.3},
        {LINE, "2^(-((x - a)/w)^2)", 0.1},
        {LINE, "w^2/(w^2 + (x - a)^2)", 0.2},
        {LINE, "sech((x - a)/w)^2", 0.1},
        {LINE, "cos(x - a)^(2*floor(1/w^2))", 0.1},
        {LINE, "(tanh((x - a + w)/w) - tanh((x - a - w)/w))/2", 0.2},
        {LINE, "1/(1 + exp((a - w - x)/w)) - 1/(1 + exp((a + 2*w - x)/w))", 0.2},
        {LINE, "max(0, 1 - abs(x - a)/w)", 0.1},
        {LINE, "if(a - w < x < a + w, 1, 0)", 0.1},
        {LINE, "if(x < a - w, 0, if(x < a + w, 1, 0))", 0.1},
        {LINE, "(sign(x - a + w) - sign(x - a - w))/2", 0.1},
        {LINE, "if(x - a - floor(5*(x - a))/5 < w, 1, 0)", 0.3},
        {SQUARE, "exp(-((x - a)^2 + (y - b)^2)/w^2)", 0.01},
        {SQUARE, "exp(-(x - a)^2/w^2 - (y - b)^2)", 0.1},
        {SQUARE, "exp(-(x - a - 0.4*(y - b))^2/w^2)", 0.1},
        {SQUARE, "exp(-(norm((x - a, y - b + 0.2)) - 0.2)^2/w^2)", 0.1},
        {SQUARE, "1 - tanh(norm((x - a, y - b))/w)", 0.01},
        {SQUARE, "if(inside(disk((a, b), w)), 1, 0)", 0.01},
        {SQUARE, "if(inside(rect((a - w, b - w), (a + w, b + w))), 1, 0)", 0.01},
        {SQUARE, "if(inside(polygon((a - w, b - w), (a + w, b), (a, b + w))), 1, 0)", 0.01},
        {SQUARE, "if(inside(rect((0, 0), (1, 0.2)) + disk((a, b), w)), 1, 0)", 0.01},
        {SQUARE, "if(inside(rect((0, 0.2), (1, 1)) - disk((a, b), w)), 0, 1)", 0.01},
        {SQUARE, "if(abs(x - a + y - b) < w, 1, 0)", 0.1},
        {SQUARE, "if(x^2 + y^2 < a^2 + b^2 - w, 0, if(x^2 + y^2 < a^2 + b^2 + w, 1, 0))", 0.1},
        {CUBE, "if(inside(ball((a, b, c), w)), 1, 0)", 0.001},
        {CUBE, "exp(-((x - a - 0.2*sin(3*(z - c)))^2 + (y - b - 0.2*(z - c))^2)/w^2)", 0.01},
    };
    IrFixture *fixture = *state;
    Random random = {11};
    int failures = 0;
    for (size_t i = 0; i < 4 * COUNT_OF(cases); i++) {
        double point[3], width = 3e-3 * pow(0.15, (double)(i % 4));
        for (int axis = 0; axis < 3; axis++)
            point[axis] = i % 4 == 1 ? 0.5 : 0.3 + 0.4 * random_uniform(&random);
        Problem *problem = compile_or_fail(
            fixture,
            arena_format(
                &fixture->arena,
                "param a = %.17g, b = %.17g, c = %.17g, w = %g\n%slet f = %s; u = 1000*x + f",
                point[0], point[1], point[2], width, cases[i / 4].domain, cases[i / 4].source));
        const Expr *source = parse_or_fail(fixture, problem, "f").items[0];
        problem_fold_params(problem, &source, 1);
        const ProblemInfo *info = &problem->info;
        const SmallFeature *feature = find_feature_near(info, point);
        double peak =
            feature ? sample_around(fixture, problem, source, feature, point, &random) : 0;
        double finest =
            feature ? fmin(feature->resolution[0], feature->resolution[1 % info->domain.axis_count])
                    : 0;
        if (peak > 0.25 && finest > width / 8 && !info->small_features_incomplete &&
            get_covered_volume(info) <= cases[i / 4].max_volume)
            continue;
        print_error("%s, w = %g: %d boxes of volume %g, resolution %g, sampled peak %g\n",
                    cases[i / 4].source, width, info->small_feature_count, get_covered_volume(info),
                    finest, peak);
        failures++;
    }
    assert_int_equal(failures, 0);
}

static void ordinary_data_have_no_small_features(void **state) {
    static const char *const texts[] = {
        SQUARE "laplace(u) = sin(40*x)*cos(3*y) + exp(-50*((x - 0.4)^2 + y^2)) + tanh(10*x - 3)",
        SQUARE "laplace(u) = 1/(1 + 25*x^2) + x^20 + 1/(x^2 - 2*x + 1.1)",
        SQUARE "u_xx + u_x/x + u_yy/x^2 = log(x) + 1/norm((x, y)) + 1/(x - y)",
        SQUARE "let r = norm((x, y)); laplace(u) = if(r > 1e-8, sin(r)/r, 1)",
        LINE "u_xx + if(x > 1e-8, u_x/x, u_xx) = 1",
        SQUARE
        "laplace(u) = if(x < 0.5, 1, 2) + if(x >= 0.5, 3, y) + if(y < x, 1, 0) + abs(x - 0.001)",
        SQUARE "div(grad(u)/if(inside(disk((0.5, 0.5), 0.3)), 1, 1000)) = 1",
        SQUARE "laplace(u) = if(inside(polygon((0, 0), (1, 0), (1, 0.5), (0.5, 0.5), (0.5, 1), (0, "
               "1))), 1, 0)",
        LINE "u_xx = exp(-((x - 5)/1e-3)^2) + exp(-3*x)",
        SQUARE "u = exp(-((x - 0.5)^2 + (y - 0.5)^2)/1e-6) on boundary",
        "domain (x, y) in disk((0, 0), 1); field u; u = exp(-((x - 0.9)^2 + (y - 0.9)^2)/1e-6)",
        LINE "data lab = \"x,k/0,1/0.25,3/0.5,2/0.75,7/1,1\"; u_xx = exp(interpolate(lab.k))",
        "domain x[10] in [0, 1]; field u; laplace(u) = exp(-dot(x, x))",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const ProblemInfo *info = &compile_or_fail(*state, texts[i])->info;
        if (info->small_feature_count > 0 || info->small_features_incomplete)
            fail_msg("%d features, the first at %g, in %s", info->small_feature_count,
                     info->small_feature_count ? info->small_features->low[0] : NAN, texts[i]);
    }
}

static void features_name_their_term_and_lie_on_its_set(void **state) {
    const ProblemInfo *info =
        &compile_or_fail(*state, "domain x in [0, 1]; time t in [0, 3e7]; field u; u_t = u_xx\n"
                                 "u = tanh((x - 0.3)/1e-4) at t = 0; u = 0 on x = 0; u_x = if(1e7 "
                                 "< t < 1e7 + 1, u, 0) on x = 1")
             ->info;
    const SmallFeature *initial = find_feature_near(info, (double[]){0.3, 0});
    const SmallFeature *pulse = find_feature_near(info, (double[]){1, 1e7});
    assert_true(initial && initial->term == 1 && initial->axes == 1 && initial->high[1] == 0);
    assert_near(initial->resolution[0], 1.2e-3, 4e-4);
    assert_true(pulse && pulse->term == 3 && pulse->axes == 2 && pulse->low[0] == 1);
    assert_near(pulse->resolution[1], 4, 3.5);
}

static void a_small_where_is_a_feature(void **state) {
    const ProblemInfo *info =
        &compile_or_fail(*state, SQUARE "u = 1 where inside(disk((0.3, 0.6), 0.02))")->info;
    assert_non_null(find_feature_near(info, (double[]){0.3, 0.6}));
}

static const ProblemInfo *compile_dense_table(IrFixture *fixture, int spike, const char *call) {
    const char *rows = "x,q";
    for (int i = 0; i <= 400; i++)
        rows = arena_format(&fixture->arena, "%s/%g,%.9g", rows, i / 400.0,
                            sin(i / 40.0) + 0.2 * (i == spike));
    return &compile_or_fail(fixture,
                            arena_format(&fixture->arena,
                                         LINE
                                         "data lab = \"%s\"; let q = interpolate(lab.q); u_x = %s",
                                         rows, call))
                ->info;
}

static void short_events_in_tables_are_features(void **state) {
    assert_int_equal(compile_dense_table(*state, -1, "q")->small_feature_count, 0);
    const ProblemInfo *info = compile_dense_table(*state, 130, "q");
    assert_true(find_feature_near(info, (double[]){0.325})->resolution[0] < 0.04);
    assert_true(get_covered_volume(info) < 0.2);
    assert_non_null(
        find_feature_near(compile_dense_table(*state, 130, "q(1 - x)"), (double[]){0.675}));

    const Problem *problem = compile_or_fail(
        *state,
        "time t in [0, 20000]; field T\n"
        "data plan = \"t,P/0,0/600,0/601,100/7200,100/7201,0/20000,0\"; T_t = interpolate(plan.P)");
    assert_true(find_feature_near(&problem->info, (double[]){600.5})->resolution[0] < 8);
    assert_true(find_feature_near(&problem->info, (double[]){7200.5})->resolution[0] < 8);
    NumberArray knots = problem_list_knots(&((IrFixture *)*state)->arena, problem, 0);
    assert_int_equal(knots.count, 4);
    assert_memory_equal(knots.values, ((double[]){600, 601, 7200, 7201}), 4 * sizeof(double));
}

static void too_many_features_are_flagged(void **state) {
    const ProblemInfo *info =
        &compile_or_fail(*state, LINE "u = sum(i in 1..1200, exp(-((x - i/1201)/1e-6)^2))")->info;
    assert_int_equal(info->small_feature_count, MAX_SMALL_FEATURES);
    assert_true(info->small_features_incomplete);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(bumps_are_located_and_resolved),
        IR_TEST(ordinary_data_have_no_small_features),
        IR_TEST(features_name_their_term_and_lie_on_its_set),
        IR_TEST(a_small_where_is_a_feature),
        IR_TEST(short_events_in_tables_are_features),
        IR_TEST(too_many_features_are_flagged),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
