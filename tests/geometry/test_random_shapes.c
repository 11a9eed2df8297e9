// Properties that hold for every shape, tried on random ones. In half of them edges coincide and
// touch.
#include "tests/geometry/fixtures.h"

#include <stdlib.h>

enum { SHAPES_2D = 120, SHAPES_3D = 16, POINTS = 512 };

// Calls `check` on each shape that is not empty.
static void check_random_shapes(void (*check)(const Domain *domain)) {
    int checked = 0;
    for (int seed = 0; seed < SHAPES_2D + SHAPES_3D; seed++) {
        Random random = {(uint64_t)seed};
        const Shape *shape = make_random_shape(&random, seed < SHAPES_2D ? 2 : 3, seed % 2);
        if (shape_validate(get_test_arena(), shape))
            continue;
        Domain domain = make_domain(shape);
        check(&domain);
        checked++;
        free_test_arena(nullptr);
    }
    assert_true(checked > 0.8 * (SHAPES_2D + SHAPES_3D));
}

static double select_by_dimension(const Domain *domain, double in_2d, double in_3d) {
    return domain->axis_count == 2 ? in_2d : in_3d;
}

static void check_inner_points(const Domain *domain) {
    for (int method = SAMPLE_RANDOM; method <= SAMPLE_GRID; method++) {
        const double *row = draw_points(domain, set_domain(), (SampleMethod)method, POINTS);
        for (int i = 0; i < POINTS; i++, row += domain_point_width(domain)) {
            assert_true(reference_contains(domain->shape, row) || method == SAMPLE_GRID);
            assert_true(domain_contains(domain, row, 0));
            assert_true(row[domain->axis_count] == 0);
        }
    }
}

static bool inside_after_step(const Domain *domain, const double *row, double step) {
    double moved[3] = {0};
    for (int axis = 0; axis < domain->axis_count; axis++)
        moved[axis] = row[axis] + step * row[domain->axis_count + axis];
    return reference_contains(domain->shape, moved);
}

static void check_normals(const Domain *domain) {
    const double *row = draw_points(domain, set_boundary(), SAMPLE_SOBOL, POINTS);
    for (int i = 0; i < POINTS; i++, row += domain_point_width(domain)) {
        const double *normal = row + domain->axis_count;
        double length = hypot(hypot(normal[X], normal[Y]), domain->axis_count == 3 ? normal[Z] : 0);
        assert_near(length, 1, 1e-12);
        assert_true(domain_contains(domain, row, 0));
        // In a cusp the shape may be thinner than the step.
        assert_true(inside_after_step(domain, row, -1e-9) ||
                    inside_after_step(domain, row, -1e-14));
        assert_true(!inside_after_step(domain, row, 1e-9) ||
                    !inside_after_step(domain, row, 1e-14));
    }
}

// Compares the measure with a quasi-Monte Carlo estimate from reference_contains().
static void check_measure_by_counting(const Domain *domain) {
    enum { TRIALS = 4096 };
    Domain bounds = *domain;
    bounds.shape = nullptr;
    const double *row = draw_points(&bounds, set_domain(), SAMPLE_SOBOL, TRIALS);
    double hits = 0;
    for (int i = 0; i < TRIALS; i++, row += domain_point_width(domain)) {
        bool inside = reference_contains(domain->shape, row);
        assert_int_equal(domain_contains(domain, row, 0), inside);
        hits += inside;
    }
    assert_near(measure_set(domain, set_domain()) / measure_set(&bounds, set_domain()),
                hits / TRIALS, 0.01);
}

// A face that is missing, counted twice or turned the wrong way would break it.
static void check_divergence_theorem(const Domain *domain) {
    int dimension = domain->axis_count, width = domain_point_width(domain);
    Quadrature inside = quadrature_create_on_set(get_test_arena(), domain, set_domain(),
                                                 dimension == 2 ? 2000 : 20000);
    Quadrature boundary = quadrature_create_on_set(get_test_arena(), domain, set_boundary(),
                                                   dimension == 2 ? 300 : 3000);
    static const double rates[MAX_AXES] = {1, 2, -1};
    double sources = 0, flux = 0, area = 0, volume = 0;
    for (size_t i = 0; i < inside.count + boundary.count; i++) {
        bool outer = i >= inside.count;
        size_t index = outer ? i - inside.count : i;
        const double *row = (outer ? boundary : inside).points + index * (size_t)width;
        double weight = (outer ? boundary : inside).weights[index], exponent = 0, along = 0;
        for (int axis = 0; axis < dimension; axis++) {
            exponent += rates[axis] * row[axis];
            along += outer ? row[dimension + axis] : rates[axis];
        }
        *(outer ? &flux : &sources) += weight * along * exp(exponent);
        *(outer ? &area : &volume) += weight;
    }
    double tolerance = select_by_dimension(domain, 1e-9, 2e-4) * area;
    assert_near(flux, sources, tolerance);
    assert_near(area, measure_set(domain, set_boundary()), tolerance);
    assert_near(volume, measure_set(domain, set_domain()), tolerance);
}

static void check_uniformity_on(const Domain *domain, const Set *set) {
    enum { POINT_COUNT = 4096 };
    const double *rows = draw_points(domain, set, SAMPLE_SOBOL, POINT_COUNT);
    Quadrature rule = quadrature_create_on_set(get_test_arena(), domain, set, 2000);
    for (int axis = 0; axis < domain->axis_count; axis++) {
        double moment = 0, measure = 0;
        for (size_t i = 0; i < rule.count; i++) {
            double value = rule.points[i * (size_t)domain_point_width(domain) + (size_t)axis];
            moment += rule.weights[i] * value * value;
            measure += rule.weights[i];
        }
        assert_near(column_mean(domain, rows, POINT_COUNT, axis, 2), moment / measure,
                    select_by_dimension(domain, 1e-3, 5e-3));
    }
}

static void check_uniformity(const Domain *domain) {
    check_uniformity_on(domain, set_domain());
    check_uniformity_on(domain, set_boundary());
}

static void check_bounds(const Domain *domain) {
    for (int axis = 0; axis < domain->axis_count; axis++) {
        double low = domain->axes[axis].low, high = domain->axes[axis].high;
        assert_null(sampler_create(get_test_arena(), domain, set_slice(axis, low - 1e-6)));
        assert_null(sampler_create(get_test_arena(), domain, set_slice(axis, high + 1e-6)));
        assert_non_null(sampler_create(get_test_arena(), domain, set_slice(axis, low + 1e-4)));
        assert_non_null(sampler_create(get_test_arena(), domain, set_slice(axis, high - 1e-4)));
    }
}

static void check_mesh(const Domain *domain) {
    Mesh mesh = mesh_create(get_test_arena(), domain, (1U << domain->axis_count) - 1,
                            (double[3]){0}, domain->axis_count == 2 ? 24 : 12);
    assert_near(mesh_measure(domain, &mesh), measure_set(domain, set_domain()),
                select_by_dimension(domain, 3e-3, 1e-2) * measure_set(domain, set_boundary()));
}

static int compare_edges(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

// The length of the edges that belong to one triangle. A hanging node or a seam would add to it.
static double measure_free_edges(const Mesh *mesh) {
    size_t count = 3 * mesh->cell_count;
    uint64_t *edges = ARENA_ARRAY(get_test_arena(), uint64_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        uint64_t a = mesh->cells[i], b = mesh->cells[i / 3 * 3 + (i + 1) % 3];
        edges[i] = a < b ? a << 32 | b : b << 32 | a;
    }
    qsort(edges, count, sizeof *edges, compare_edges);
    double length = 0;
    for (size_t i = 0; i < count; i++) {
        const double *a = mesh->points + 2 * (edges[i] >> 32),
                     *b = mesh->points + 2 * (uint32_t)edges[i];
        if (edges[i] == edges[i + 1])
            i++;
        else
            length += hypot(a[0] - b[0], a[1] - b[1]);
    }
    return length;
}

static bool evaluate_front(void *, size_t count, const double *points, double *values) {
    for (size_t i = 0; i < count; i++)
        values[i] = tanh(50 * (points[2 * i] - points[2 * i + 1]));
    return true;
}

static void check_refined_mesh(const Domain *domain) {
    if (domain->axis_count != 2)
        return;
    Arena *arena = get_test_arena();
    Mesh mesh = mesh_connect(arena, domain, mesh_create(arena, domain, 3, (double[2]){0}, 16));
    assert_non_null(mesh_refine(arena, domain, &mesh, (MeshFunction){evaluate_front, nullptr, 1, 1},
                                1e-2, 800));
    double perimeter = measure_set(domain, set_boundary());
    assert_near(measure_free_edges(&mesh), perimeter, 1e-2 * perimeter);
    assert_near(mesh_measure(domain, &mesh), measure_set(domain, set_domain()), 3e-3 * perimeter);
}

static void refined_meshes_are_conforming(void **state) {
    (void)state;
    check_random_shapes(check_refined_mesh);
}

static void inner_points_lie_inside(void **state) {
    (void)state;
    check_random_shapes(check_inner_points);
}

static void normals_point_out(void **state) {
    (void)state;
    check_random_shapes(check_normals);
}

static void measures_agree_with_counting(void **state) {
    (void)state;
    check_random_shapes(check_measure_by_counting);
}

static void the_divergence_theorem_holds(void **state) {
    (void)state;
    check_random_shapes(check_divergence_theorem);
}

static void points_are_uniform(void **state) {
    (void)state;
    check_random_shapes(check_uniformity);
}

static void bounds_are_tight(void **state) {
    (void)state;
    check_random_shapes(check_bounds);
}

static void meshes_fill_their_shapes(void **state) {
    (void)state;
    check_random_shapes(check_mesh);
}

static double area_or_zero(const Shape *shape) {
    if (shape_validate(get_test_arena(), shape))
        return 0;
    Domain domain = make_domain(shape);
    return measure_set(&domain, set_domain());
}

static void areas_add_up(void **state) {
    for (int seed = 0; seed < SHAPES_2D; seed++) {
        Random random = {(uint64_t)seed};
        const Shape *a = make_random_shape(&random, 2, seed % 2),
                    *b = make_random_shape(&random, 2, seed % 2);
        double common = area_or_zero(shape_intersection(a, b));
        assert_near(area_or_zero(shape_union(a, b)), area_or_zero(a) + area_or_zero(b) - common,
                    1e-8);
        assert_near(area_or_zero(shape_difference(a, b)), area_or_zero(a) - common, 1e-8);
        free_test_arena(state);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GEOMETRY_TEST(inner_points_lie_inside),
        GEOMETRY_TEST(normals_point_out),
        GEOMETRY_TEST(measures_agree_with_counting),
        GEOMETRY_TEST(the_divergence_theorem_holds),
        GEOMETRY_TEST(points_are_uniform),
        GEOMETRY_TEST(bounds_are_tight),
        GEOMETRY_TEST(meshes_fill_their_shapes),
        GEOMETRY_TEST(areas_add_up),
        GEOMETRY_TEST(refined_meshes_are_conforming),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
