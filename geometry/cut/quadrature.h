// Gauss rules on a box that implicit surfaces cut, by recursive reduction of the dimension (Saye,
// SIAM J. Sci. Comput. 37, 2015). With three free axes, silhouettes and the curves in which two
// surfaces meet are resolved only for planes and quadrics.
#pragma once

#include "geometry/cut/surface.h"

enum { MAX_CUT_POINTS = 40 };

// Gauss-Legendre rules on [0, 1], by their point count.
typedef struct {
    double nodes[MAX_CUT_POINTS + 1][MAX_CUT_POINTS], weights[MAX_CUT_POINTS + 1][MAX_CUT_POINTS];
} GaussTable;

const GaussTable *gauss_table_create(Arena *arena);

typedef struct {
    double x[MAX_PATCH_AXES];
    double weight;
    double span[2]; // the smooth piece of the outermost axis that holds the node
} CutNode;

typedef struct {
    CutNode *nodes;
    int count;
} CutRule;

typedef struct {
    const GaussTable *gauss;
    AxisBox box;
    const ImplicitSurface *surfaces;
    int surface_count;
    int point_count; // along each axis of a piece that spans the box; short pieces get fewer
    // Every piece gets all points, and more where its integrand may behave as a square root.
    bool is_accurate;
} CutBox;

// A rule for the whole box, none of whose pieces crosses a surface. `outer_axis` is integrated
// last, or is -1 for any.
CutRule cut_box_integrate(Arena *arena, const CutBox *cut, int outer_axis);

// A rule for surface `index` within the box, none of whose pieces crosses another surface.
CutRule cut_box_integrate_surface(Arena *arena, const CutBox *cut, int index);

// Bit k is set if surface k is positive at `point`.
uint32_t cut_get_signs(const ImplicitSurface *surfaces, int count, const double *point);
