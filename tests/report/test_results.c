// What the pictures of a run show, and the refusals of `eval` and `plot`.
#include "report/panels.h"
#include "support/text.h"
#include "tests/api/models.h"

#include <sys/stat.h>
#include <unistd.h>

#define ONE_STEP                                                                                   \
    "network { kind = mlp; depth = 1; width = 4 }\n"                                               \
    "sample { pde = 16; bc = 16; ic = 16 }\n"                                                      \
    "train adam { steps = 1 }\n"

static Figure make_figure(pdec_model *model) {
    Diagnostics diagnostics = {0};
    Figure figure;
    assert_true(panels_create(scratch_arena(), model,
                              quantities_from_problem(scratch_arena(), model->problem),
                              (PlotResolution){4000, false}, &figure, &diagnostics));
    return figure;
}

// A map's title, or for curves their label in brackets. Rows end with a slash.
static const char *describe_panels(Figure figure) {
    Text text;
    FILE *stream = text_open(&text);
    for (int i = 0; i < figure.panel_count; i++) {
        const Panel *panel = &figure.panels[i];
        fputs(i == 0 ? "" : (const char *[]){" / ", " | "}[i % figure.columns > 0], stream);
        if (panel->map || panel->curves)
            fprintf(stream, panel->map ? "%s" : "(%s)", panel->map ? panel->title : panel->y.label);
    }
    return text_close(&text, scratch_arena());
}

static void each_kind_of_problem_gets_its_panels(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"time t in [0, 1]; field a, b; exact a = t; exact b = 1; (a, b) = (t, 1)",
         "(a) | (error of a) / (b) | (error of b)"},
        {"domain x in [0, 1]; vary k in [1, 2]; field u, q(x); balance: u = k*q",
         "u | (u) / (q) | residual of balance"},
        {"domain x in [0, 1], y in [0, 1]; field u; exact u = x; u = x",
         "u | exact u | error of u"},
        {"domain x in [0, 9], y in [0, 1]; field u, v; (u, v) = 0", "u / v / |residual| of pde 1"},
        {"domain x in [0, 1], y in [0, 1]; time t in [0, 2e-6]; field u; u = x",
         "u at t = 0 | u at t = 1×10⁻⁶ | u at t = 2×10⁻⁶ / residual of pde 1 at t = 0 | "
         "residual of pde 1 at t = 1×10⁻⁶ | residual of pde 1 at t = 2×10⁻⁶"},
        {"domain (x, y, z) in ball((0, 0, 1), 1); field u; u = x on boundary",
         "u at z = 1 | u at y = 0 | u at x = 0"},
        {"domain x[10] in [0, 1]; field u; u = 1 on boundary",
         "u at x[3] = 0.4, … | u at x[2] = 0.4, … | u at x[1] = 0.4, …"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pdec_model *model =
            solve_model(arena_format(scratch_arena(), "%s\n" ONE_STEP, cases[i][0]));
        assert_string_equal(describe_panels(make_figure(model)), cases[i][1]);
        pdec_model_free(model);
    }
}

// Checks each node of the exact answer's map, which is x + 2y where the picture has x and y.
static void check_map(const char *problem, bool (*inside)(double x, double y)) {
    pdec_model *model = solve_model(problem);
    Figure figure = make_figure(model);
    const Panel *panel = &figure.panels[1];
    const Map *map = panel->map;
    for (int node = 0; node < map->columns * map->rows; node++) {
        int column = node % map->columns, row = node / map->columns;
        double x = panel->x.low + (panel->x.high - panel->x.low) * column / (map->columns - 1);
        double y = panel->y.low + (panel->y.high - panel->y.low) * row / (map->rows - 1);
        assert_int_equal(isnan(map->values[node]) == 0, inside(x, y));
        if (!inside(x, y))
            continue;
        assert_near(map->values[node], x + 2 * y, 1e-12);
        assert_near(figure.panels[2].map->values[node],
                    figure.panels[0].map->values[node] - map->values[node], 1e-12);
    }
    assert_true(panel->true_aspect && map->segment_count > 0);
    assert_near(figure.panels[0].map->colours.scale.high, map->colours.scale.high, 0);
    pdec_model_free(model);
}

static bool in_ring(double x, double y) {
    return hypot(x, y) > 0.7 - 1e-9 && hypot(x, y) < 2 + 1e-9;
}

static void maps_follow_shapes_and_polar_coordinates(void **state) {
    (void)state;
    check_map("domain (x, y) in (disk((0, 0), 2) - disk((0, 0), 0.7)) & rect((-2, 0), (2, 2))\n"
              "field u; exact u = x + 2*y; u = 0\n" ONE_STEP,
              in_ring);
    check_map("domain θ in [0, pi], r in [0.7, 2]\n"
              "field u; exact u = r*cos(θ) + 2*r*sin(θ); u = 0\n" ONE_STEP,
              in_ring);
}

static void measurements_and_references_are_drawn_where_they_are(void **state) {
    (void)state;
    write_text("obs.csv", "t,a,b\n0.25,1,\n0.5,2,7\n");
    write_text("ref.csv", "t,b\n0.75,3\n");
    pdec_model *model = solve_model("time t in [0, 1]; field a, b\n"
                                    "data obs = \"obs.csv\"; reference \"ref.csv\"\n"
                                    "(obs.b, a) = (b, obs.a) on obs\n" ONE_STEP);
    Figure figure = make_figure(model);
    assert_string_equal(describe_panels(figure), "(a) | (b) / (error of b)");
    Curve a = figure.panels[0].curves[1], b = figure.panels[1].curves[1];
    assert_int_equal(a.count, 2);
    assert_near(a.y[1], 2, 0);
    assert_int_equal(b.count, 1);
    assert_near(b.x[0], 0.5, 0);
    assert_near(b.y[0], 7, 0);
    assert_near(figure.panels[1].curves[2].y[0], 3, 0);
    assert_near(figure.panels[2].curves[0].y[0], evaluate_at(model, "b", (double[]){0.75}) - 3,
                1e-12);
    pdec_model_free(model);
}

static void an_integral_makes_only_its_own_panel_coarse(void **state) {
    (void)state;
    pdec_model *model =
        solve_model("domain x in [0, 1]; field u; u = integral(u)/2 + x\n" ONE_STEP);
    Figure figure = make_figure(model);
    Curve field = figure.panels[0].curves[0], residual = figure.panels[1].curves[0];
    assert_true(field.count > 10 * residual.count);
    assert_near(residual.y[0], evaluate_at(model, "u - integral(u)/2", (double[]){0}), 1e-9);
    pdec_model_free(model);
}

static void a_refused_output_leaves_the_earlier_file(void **state) {
    (void)state;
    pdec_model *model = solve_model("domain x[4] in [0, 1]; field u; u = 1\n" ONE_STEP);
    const struct {
        pdec_table_options options;
        const char *message;
    } cases[] = {
        {{.grid = 3, .path = "old.xlsx"}, "end the name with .csv, .npy, .vtu or .pvd"},
        {{.grid = 1, .path = "old.csv"}, "at least 2 points"},
        {{.grid = 46, .path = "old.csv"}, "46^4 points is past the limit"},
        {{.grid = INT32_MAX, .path = "old.vtu"}, "past the limit"},
        {{.grid = 3, .expressions = (const char *[]){"v", nullptr}, .path = "old.csv"}, "v"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_text(cases[i].options.path, "earlier");
        assert_false(pdec_tabulate(model, &cases[i].options, scratch_messages()));
        assert_contains(take_messages(), cases[i].message);
        assert_string_equal(read_bytes(cases[i].options.path).text, "earlier");
    }
    assert_false(pdec_plot(model, "u", "u.jpg", scratch_messages()));
    assert_contains(take_messages(), "end the name with .png or .svg");
    assert_false(pdec_plot(model, "u", "absent/u.png", scratch_messages()));
    assert_contains(take_messages(), "cannot write absent/u.png: No such file");
    assert_false(pdec_tabulate(model, &(pdec_table_options){.grid = 9, .path = "/dev/full"},
                               scratch_messages()));
    assert_contains(take_messages(), "No space left");
    pdec_model_free(model);
}

static void an_output_goes_through_a_link_and_keeps_its_permissions(void **state) {
    (void)state;
    pdec_model *model = compile_model(SINE_PROBLEM);
    write_text("private.csv", "earlier");
    assert_int_equal(chmod("private.csv", 0600) || symlink("private.csv", "link.csv"), 0);
    pdec_table_options options = {
        .grid = 3, .expressions = (const char *[]){"2*x", nullptr}, .path = "link.csv"};
    assert_true(pdec_tabulate(model, &options, nullptr));
    assert_string_equal(read_bytes("private.csv").text, "x,2*x\n0,0\n0.5,1\n1,2\n");
    struct stat status;
    assert_int_equal(stat("private.csv", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_kind_of_problem_gets_its_panels),
        scratch_test(maps_follow_shapes_and_polar_coordinates),
        scratch_test(measurements_and_references_are_drawn_where_they_are),
        scratch_test(an_integral_makes_only_its_own_panel_coarse),
        scratch_test(a_refused_output_leaves_the_earlier_file),
        scratch_test(an_output_goes_through_a_link_and_keeps_its_permissions),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
