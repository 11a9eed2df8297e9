// Charts of an imported surface. Unlike others they are not smooth: they only map the uniform
// distribution on the cube to the uniform distribution on a set of triangles, or on the solid.
#pragma once

#include "geometry/csg/facets/hierarchy.h"

typedef struct {
    const TriangleSurface *surface;
    TriangleList triangles; // none for the solid
    const Bounds *boxes;    // that cover the solid
    const double *sums;     // the measure before each triangle or box, and then the total
    int count;
    double measure;
    Bounds bounds;
} FacetChart;

const FacetChart *facet_chart_create_surface(Arena *arena, const TriangleSurface *surface,
                                             TriangleList triangles);

const FacetChart *facet_chart_create_solid(Arena *arena, const TriangleSurface *surface);

Vec facet_chart_map_point(const FacetChart *chart, const double *cube);

// The normal of the smooth surface at the nearest point, or 0 if none is near.
Vec facet_chart_get_normal(const FacetChart *chart, Vec point);

// The index i with sums[i] <= *fraction * sums[count] < sums[i + 1]. Sets `*fraction` to the
// position in that interval.
int choose_by_measure(const double *sums, int count, double *fraction);

// Duffy's map of the unit square, whose Jacobian determinant is 2 * u * area.
static inline Vec triangle_map_square(const SurfaceTriangle *triangle, int apex, double u,
                                      double v) {
    Vec origin = triangle->corners[apex];
    Vec point = vec_step(origin, u * (1 - v), vec_minus(triangle->corners[(apex + 1) % 3], origin));
    return vec_step(point, u * v, vec_minus(triangle->corners[(apex + 2) % 3], origin));
}
