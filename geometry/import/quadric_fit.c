#include "geometry/import/quadric_fit.h"

#include "support/dense_solve.h"

// The coefficients of 1, x, y, z, xx, xy, xz, yy, yz and zz.
enum { TERM_COUNT = 10, MAX_FITTED_TRIANGLES = 2000 };

static constexpr double NORMAL_WEIGHT = 1e-9;

// Relative to the extent of the triangles. Removing smaller coefficients aligns an axis exactly.
static constexpr double MIN_COEFFICIENT = 5e-7;

typedef struct {
    Vec origin;
    double scale;
    double system[TERM_COUNT][TERM_COUNT + 1];
} QuadricSystem;

// Asks that the polynomial, or with `axis` >= 0 its derivative, be `value` at the point.
static void add_row(QuadricSystem *fit, Vec point, int axis, double value, double weight) {
    Vec local = vec_scale(1 / fit->scale, vec_minus(point, fit->origin));
    double row[TERM_COUNT + 1] = {axis < 0, [TERM_COUNT] = value};
    for (int i = 0, term = 4; i < 3; i++) {
        row[1 + i] = axis < 0 ? local.at[i] : i == axis;
        for (int j = i; j < 3; j++)
            row[term++] = axis < 0 ? local.at[i] * local.at[j]
                                   : (i == axis) * local.at[j] + (j == axis) * local.at[i];
    }
    for (int i = 0; i < TERM_COUNT; i++)
        for (int j = 0; j <= TERM_COUNT; j++)
            fit->system[i][j] += weight * row[i] * row[j];
}

// A CAD program puts all corners of a cylinder on its two rims, where a barrel has them too. So the
// sides that are generators count with their midpoints.
static bool is_generator(const SurfaceTriangle *triangle, int side, Vec own) {
    Vec along = vec_unit(vec_minus(triangle->corners[(side + 1) % 3], triangle->corners[side]));
    for (int end = 0; end < 2; end++) {
        const float *components = triangle->normals[(side + end) % 3];
        Vec normal = vec(components[0], components[1], components[2]);
        if (!(fabs(vec_dot(normal, along)) < 1e-3 * vec_distance(normal, own) - 1e-6))
            return false;
    }
    return true;
}

static void add_triangle(QuadricSystem *fit, const SurfaceTriangle *triangle) {
    Vec normal = vec_unit(triangle_get_area_vector(triangle));
    for (int k = 0; k < 3; k++) {
        add_row(fit, triangle->corners[k], -1, 0, 1);
        add_row(fit, triangle_get_centroid(triangle), k, normal.at[k], NORMAL_WEIGHT);
        if (is_generator(triangle, k, normal))
            add_row(
                fit,
                vec_scale(0.5, vec_step(triangle->corners[k], 1, triangle->corners[(k + 1) % 3])),
                -1, 0, 1e-3);
    }
}

SmoothFace quadric_fit(TriangleList triangles) {
    Bounds bounds = bounds_empty();
    for (int i = 0; i < triangles.count; i++)
        bounds = bounds_union(bounds, triangle_get_bounds(triangles.items[i]));
    QuadricSystem fit = {
        vec_scale(0.5, vec_step(bounds.low, 1, bounds.high)), bounds_get_size(&bounds) / 2, {}};
    for (int i = 0; i < triangles.count; i += triangles.count / MAX_FITTED_TRIANGLES + 1)
        add_triangle(&fit, triangles.items[i]);
    dense_solve_semidefinite(TERM_COUNT, *fit.system, 1e-15);
    double coefficients[TERM_COUNT];
    for (int i = 0; i < TERM_COUNT; i++)
        coefficients[i] =
            fabs(fit.system[i][TERM_COUNT]) < MIN_COEFFICIENT ? 0 : fit.system[i][TERM_COUNT];
    SmoothFace face = {fit.origin, vec_from(coefficients + 1, 3),
                       .constant = coefficients[0] * fit.scale, .is_round = true};
    for (int i = 0, term = 4; i < 3; i++)
        for (int j = i; j < 3; j++)
            face.quadratic[i].at[j] = face.quadratic[j].at[i] =
                coefficients[term++] / (i == j ? 1 : 2) / fit.scale;
    return face;
}
