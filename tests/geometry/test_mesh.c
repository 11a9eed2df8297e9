// Meshes of whole domains and of slices.
#include "tests/geometry/fixtures.h"

enum { ALONG_X = 1, ALONG_XY = 3, ALONG_XYZ = 7 };

static const double ORIGIN[4] = {0};

static double outline_length(const Mesh *mesh) {
    double length = 0;
    for (const double *ends = mesh->outline; ends < mesh->outline + 4 * mesh->outline_count;
         ends += 4)
        length += hypot(ends[2] - ends[0], ends[3] - ends[1]);
    return length;
}

static void a_box_is_a_lattice(void **state) {
    (void)state;
    Domain d = with_axis(unit_cube(2), AXIS_TIME, 0, 5);
    static const struct {
        AxisMask axes;
        size_t points, cells;
        double measure;
    } cases[] = {{ALONG_X, 5, 4, 1}, {ALONG_XY, 25, 32, 1}, {ALONG_XYZ, 125, 64, 5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Mesh mesh = mesh_create(get_test_arena(), &d, cases[i].axes, ORIGIN, 4);
        assert_int_equal(mesh.point_count, cases[i].points);
        assert_int_equal(mesh.cell_count, cases[i].cells);
        assert_near(mesh_measure(&d, &mesh), cases[i].measure, 1e-12);
    }
}

static void a_mesh_follows_a_small_hole(void **state) {
    (void)state;
    Domain d = make_domain(shape_difference(rect(-1, -1, 1, 1), disk(0, 0, 0.01)));
    Mesh mesh = mesh_create(get_test_arena(), &d, ALONG_XY, ORIGIN, 32);
    assert_near(4 - mesh_measure(&d, &mesh), M_PI * 1e-4, 3e-6);
    assert_near(outline_length(&mesh), 8 + 0.02 * M_PI, 1e-4);
}

static void seams_are_not_outlined(void **state) {
    (void)state;
    Domain d = make_domain(shape_union(rect(0, 0, 1, 1), rect(1, 0, 2, 2)));
    Mesh mesh = mesh_create(get_test_arena(), &d, ALONG_XY, ORIGIN, 8);
    assert_near(mesh_measure(&d, &mesh), 3, 1e-12);
    assert_near(outline_length(&mesh), 8, 1e-12);
}

static void slices(void **state) {
    (void)state;
    Domain d = make_domain(shape_difference(ball(0, 0, 0, 2), ball(0, 0, 0, 1)));
    Mesh ring = mesh_create(get_test_arena(), &d, ALONG_XY, (double[]){0, 0, 0.6}, 64);
    Mesh line = mesh_create(get_test_arena(), &d, ALONG_X, ORIGIN, 64);
    assert_near(mesh_measure(&d, &ring), 3 * M_PI, 0.02);
    assert_near(mesh_measure(&d, &line), 2, 1e-12);
    assert_int_equal(mesh_create(get_test_arena(), &d, ALONG_XY, (double[]){0, 0, 3}, 8).cell_count,
                     0);
}

static void a_shape_times_an_interval(void **state) {
    (void)state;
    Domain d = with_axis(make_domain(disk(0, 0, 1)), AXIS_TIME, 1, 3);
    Mesh mesh = mesh_create(get_test_arena(), &d, ALONG_XYZ, ORIGIN, 24);
    assert_near(mesh_measure(&d, &mesh), 2 * M_PI, 0.03);
    assert_int_equal(mesh_create(get_test_arena(), &d, ALONG_XY, ORIGIN, 8).cell_count, 0);
}

static void a_shape_of_many_columns_keeps_a_small_mesh(void **state) {
    (void)state;
    const Shape *pair = shape_union(cylinder(2, 1, 8, 10, 5, 0, 4), cylinder(3, 5, 9, 9, 9, 1, 4));
    Domain d = make_domain(shape_difference(pair, cylinder(5, 1, 9, 11, 7, 5, 2)));
    assert_in_range(mesh_create(get_test_arena(), &d, ALONG_XYZ, ORIGIN, 16).cell_count, 1000,
                    50000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GEOMETRY_TEST(a_box_is_a_lattice),
        GEOMETRY_TEST(a_mesh_follows_a_small_hole),
        GEOMETRY_TEST(seams_are_not_outlined),
        GEOMETRY_TEST(slices),
        GEOMETRY_TEST(a_shape_times_an_interval),
        GEOMETRY_TEST(a_shape_of_many_columns_keeps_a_small_mesh),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
