#include "tests/geometry/fixtures.h"

#include "geometry/csg/vector.h"

Arena *get_test_arena(void) {
    static Arena arena;
    return &arena;
}

int free_test_arena(void **state) {
    (void)state;
    arena_free(get_test_arena());
    return 0;
}

static const Shape *copy_shape(Shape shape) {
    return ARENA_COPY(get_test_arena(), Shape, &shape, 1);
}

const Shape *rect(double x0, double y0, double x1, double y1) {
    return copy_shape((Shape){.kind = SHAPE_BOX, .dimension = 2, .a = {x0, y0}, .b = {x1, y1}});
}

const Shape *disk(double x, double y, double radius) {
    return ellipse(x, y, radius, radius);
}

const Shape *ellipse(double x, double y, double a, double b) {
    return copy_shape((Shape){.kind = SHAPE_ELLIPSOID, .dimension = 2, .a = {x, y}, .b = {a, b}});
}

const Shape *polygon(int count, const double *vertices) {
    return copy_shape((Shape){.kind = SHAPE_POLYGON,
                              .dimension = 2,
                              .vertices = ARENA_COPY(get_test_arena(), double, vertices, 2 * count),
                              .vertex_count = count});
}

const Shape *box(double x0, double y0, double z0, double x1, double y1, double z1) {
    return copy_shape(
        (Shape){.kind = SHAPE_BOX, .dimension = 3, .a = {x0, y0, z0}, .b = {x1, y1, z1}});
}

const Shape *ball(double x, double y, double z, double radius) {
    return copy_shape((Shape){
        .kind = SHAPE_ELLIPSOID, .dimension = 3, .a = {x, y, z}, .b = {radius, radius, radius}});
}

const Shape *cylinder(double x0, double y0, double z0, double x1, double y1, double z1,
                      double radius) {
    return copy_shape((Shape){.kind = SHAPE_CYLINDER,
                              .dimension = 3,
                              .a = {x0, y0, z0},
                              .b = {x1, y1, z1},
                              .radius = radius});
}

static const Shape *combine_shapes(ShapeKind kind, const Shape *left, const Shape *right) {
    return copy_shape(
        (Shape){.kind = kind, .dimension = left->dimension, .left = left, .right = right});
}

const Shape *shape_union(const Shape *left, const Shape *right) {
    return combine_shapes(SHAPE_UNION, left, right);
}

const Shape *shape_difference(const Shape *left, const Shape *right) {
    return combine_shapes(SHAPE_DIFFERENCE, left, right);
}

const Shape *shape_intersection(const Shape *left, const Shape *right) {
    return combine_shapes(SHAPE_INTERSECTION, left, right);
}

static const Shape *make_random_primitive(Random *random, int dimension, bool snapped) {
    double p[3], r[3];
    for (int i = 0; i < 3; i++) {
        p[i] = 0.2 + 0.6 * random_uniform(random);
        r[i] = 0.1 + 0.3 * random_uniform(random);
        if (snapped) {
            p[i] = 0.1 * round(10 * p[i]);
            r[i] = 0.1 * round(10 * r[i]);
        }
    }
    double x = p[0], y = p[1], z = p[2], a = r[0], b = r[1], c = r[2];
    switch (random_bits(random) % 4 + (dimension == 3 ? 4 : 0)) {
    case 0:
        return rect(x - a, y - b, x + a, y + b);
    case 1:
        return disk(x, y, a);
    case 2:
        return ellipse(x, y, a, b);
    case 3:
        return polygon(5, (double[]){x - a, y - b, x + c, y - b, x, y, x + a, y + c, x - c, y + b});
    case 4:
        return box(x - a, y - b, z - c, x + a, y + b, z + c);
    case 5:
        return ball(x, y, z, a);
    case 6:
        return a < b ? cylinder(x - a, y, z, x + a, y, z, c)
                     : cylinder(x, y, z - a, x, y, z + a, c);
    default:
        return cylinder(x - a, y - b, z + c, x + a, y + b, z - c, c);
    }
}

const Shape *make_random_shape(Random *random, int dimension, bool snapped) {
    static const ShapeKind joins[] = {SHAPE_UNION, SHAPE_UNION, SHAPE_DIFFERENCE, SHAPE_DIFFERENCE,
                                      SHAPE_INTERSECTION};
    const Shape *shape = make_random_primitive(random, dimension, snapped);
    for (uint64_t more = 1 + random_bits(random) % (dimension == 2 ? 4 : 2); more > 0; more--) {
        ShapeKind kind = joins[random_bits(random) % COUNT_OF(joins)];
        shape = combine_shapes(kind, shape, make_random_primitive(random, dimension, snapped));
    }
    return shape;
}

static bool winds_around(const Shape *shape, const double *point) {
    double angle = 0;
    for (int i = 0; i < shape->vertex_count; i++) {
        const double *a = shape->vertices + 2 * i;
        const double *b = shape->vertices + 2 * ((i + 1) % shape->vertex_count);
        double ax = a[0] - point[0], ay = a[1] - point[1], bx = b[0] - point[0],
               by = b[1] - point[1];
        angle += atan2(ax * by - ay * bx, ax * bx + ay * by);
    }
    return fabs(angle) > M_PI;
}

static bool inside_primitive(const Shape *shape, const double *point) {
    double level = 0, along = 0, length = 0, distance = 0;
    bool between = true;
    for (int i = 0; i < shape->dimension; i++) {
        double offset = point[i] - shape->a[i], span = shape->b[i] - shape->a[i];
        between &= shape->a[i] < point[i] && point[i] < shape->b[i];
        level += offset * offset / (shape->b[i] * shape->b[i]);
        along += offset * span;
        length += span * span;
        distance += offset * offset;
    }
    if (shape->kind == SHAPE_CYLINDER)
        return 0 < along && along < length &&
               distance - along * along / length < shape->radius * shape->radius;
    return shape->kind == SHAPE_BOX ? between : level < 1;
}

bool reference_contains(const Shape *shape, const double *point) {
    switch (shape->kind) {
    case SHAPE_UNION:
        return reference_contains(shape->left, point) || reference_contains(shape->right, point);
    case SHAPE_DIFFERENCE:
        return reference_contains(shape->left, point) && !reference_contains(shape->right, point);
    case SHAPE_INTERSECTION:
        return reference_contains(shape->left, point) && reference_contains(shape->right, point);
    case SHAPE_POLYGON:
        return winds_around(shape, point);
    default:
        return inside_primitive(shape, point);
    }
}

static const Set *copy_set(Set set) {
    return ARENA_COPY(get_test_arena(), Set, &set, 1);
}

const Set *set_domain(void) {
    return copy_set((Set){.kind = SET_DOMAIN});
}

const Set *set_boundary(void) {
    return copy_set((Set){.kind = SET_BOUNDARY});
}

const Set *set_slice(int axis, double value) {
    return copy_set((Set){.kind = SET_SLICE, .axis = axis, .value = value});
}

const Set *set_boundary_slice(int axis, double value) {
    return set_and(set_boundary(), set_slice(axis, value));
}

const Set *set_shape_boundary(const Shape *shape) {
    return copy_set((Set){.kind = SET_SHAPE_BOUNDARY, .shape = shape});
}

const Set *set_and(const Set *left, const Set *right) {
    return copy_set((Set){.kind = SET_AND, .left = left, .right = right});
}

const Set *set_or(const Set *left, const Set *right) {
    return copy_set((Set){.kind = SET_OR, .left = left, .right = right});
}

const Set *set_except(const Set *left, const Set *right) {
    return copy_set((Set){.kind = SET_EXCEPT, .left = left, .right = right});
}

Domain make_domain(const Shape *shape) {
    Domain domain = {.shape = shape};
    if (!shape)
        return domain;
    const char *error = shape_validate(get_test_arena(), shape);
    assert_string_equal(error ? error : "", "");
    double low[3], high[3];
    shape_get_bounds(shape, low, high);
    for (int axis = 0; axis < shape->dimension; axis++)
        domain = with_axis(domain, AXIS_SPACE, low[axis], high[axis]);
    return domain;
}

static Axis *copy_axes(Domain *domain) {
    Axis *axes = ARENA_ARRAY(get_test_arena(), Axis, domain->axis_count + 1);
    for (int i = 0; i < domain->axis_count; i++)
        axes[i] = domain->axes[i];
    domain->axes = axes;
    return axes;
}

Domain with_axis(Domain domain, AxisRole role, double low, double high) {
    Axis *axes = copy_axes(&domain);
    axes[domain.axis_count++] = (Axis){.name = "x", .role = role, .low = low, .high = high};
    domain.space_count += role == AXIS_SPACE;
    return domain;
}

Domain with_period(Domain domain, int axis) {
    copy_axes(&domain)[axis].periodic = true;
    return domain;
}

Domain unit_cube(int dimension) {
    Domain domain = {0};
    for (int i = 0; i < dimension; i++)
        domain = with_axis(domain, AXIS_SPACE, 0, 1);
    return domain;
}

double measure_set(const Domain *domain, const Set *set) {
    const Sampler *sampler = sampler_create(get_test_arena(), domain, set);
    assert_non_null(sampler);
    return sampler_measure(sampler);
}

const double *draw_points(const Domain *domain, const Set *set, SampleMethod method, size_t count) {
    const Sampler *sampler = sampler_create(get_test_arena(), domain, set);
    assert_non_null(sampler);
    size_t size = count * (size_t)domain_point_width(domain);
    double *rows = ARENA_ARRAY(get_test_arena(), double, size);
    for (size_t i = 0; i < size; i++)
        rows[i] = NAN;
    sampler_draw_points(sampler, method, (Random){7}, count, rows);
    for (size_t i = 0; i < size; i++)
        assert_true(isfinite(rows[i]));
    return rows;
}

int count_between(const Domain *domain, const double *rows, size_t count, int column, double low,
                  double high) {
    int match_count = 0;
    for (size_t i = 0; i < count; i++) {
        double value = rows[i * (size_t)domain_point_width(domain) + (size_t)column];
        match_count += low <= value && value <= high;
    }
    return match_count;
}

double column_mean(const Domain *domain, const double *rows, size_t count, int column, int power) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += pow(rows[i * (size_t)domain_point_width(domain) + (size_t)column], power);
    return sum / (double)count;
}

static double cell_measure(const Domain *domain, const Mesh *mesh, const uint32_t *cell) {
    int dimension = mesh->corner_count == 8 ? 3 : mesh->corner_count - 1;
    const double *origin = mesh->points + cell[0] * (size_t)domain->axis_count;
    Vec sides[8] = {0};
    for (int i = 0; i < mesh->corner_count; i++)
        for (int axis = 0; axis < dimension; axis++)
            sides[i].at[axis] =
                mesh->points[cell[i] * (size_t)domain->axis_count + (size_t)axis] - origin[axis];
    if (dimension < 3)
        return dimension == 1 ? sides[1].x : vec_cross(sides[1], sides[2]).z / 2;
    // Six tetrahedra around the long diagonal.
    static const int ring[] = {1, 2, 3, 7, 4, 5, 1};
    double volume = 0;
    for (int i = 0; i < 6; i++)
        volume += vec_dot(vec_cross(sides[ring[i]], sides[ring[i + 1]]), sides[6]) / 6;
    return volume;
}

double mesh_measure(const Domain *domain, const Mesh *mesh) {
    for (size_t i = 0; i < mesh->point_count; i++)
        assert_true(domain_contains(domain, mesh->points + i * (size_t)domain->axis_count, 1e-9));
    for (size_t i = 0; i < mesh->cell_count * (size_t)mesh->corner_count; i++)
        assert_true(mesh->cells[i] < mesh->point_count);
    double sum = 0, inverted = 0;
    for (size_t i = 0; i < mesh->cell_count; i++) {
        double measure = cell_measure(domain, mesh, mesh->cells + i * (size_t)mesh->corner_count);
        sum += measure;
        inverted += fmax(-measure, 0);
    }
    assert_near(inverted, 0, 1e-4 * sum);
    return sum;
}
