// The regions of a PatchProblem, and the surfaces that may separate them.
#pragma once

#include "abi/patch_problem.h"
#include "geometry/cut/quadrature.h"

// Points with equal keys satisfy the same conditions, and lie in the same outlines.
typedef uint64_t RegionKey;
constexpr RegionKey REGION_OUTSIDE = 0;

typedef struct {
    int axis; // of an axis-aligned plane, or -1
    double position;
    bool is_required; // as in PatchPlane
    int degree;       // as in PatchLevel
    LevelFunction *function;
    const void *context;
    AxisBox bounds;   // beyond which it separates nothing
    double tolerance; // of ImplicitSurface.error, if it need not be accurate
} SurfaceCandidate;

typedef struct {
    const PatchProblem *problem;
    const Domain *domain;
    int axis_count;
    const GaussTable *gauss;
    const SurfaceCandidate *candidates;
    int candidate_count;
    const struct Solid *spline_faces; // all faces, if a shape is a spline; otherwise NULL
    const struct TriangleSurface *const *imports; // the domain's comes first
    int import_count;
} RegionMap;

const RegionMap *regions_create(Arena *arena, const PatchProblem *problem);

RegionKey regions_classify(const RegionMap *map, const double *point);

// The outputs of a kernel of the coordinates alone, at one point.
double *kernel_evaluate_point(Arena *arena, const PointwiseKernel *kernel, const double *point);

// A piece of a surface, on which each set holds everywhere or nowhere.
typedef struct {
    int axis; // if it is normal to one, or -1
    double point[MAX_PATCH_AXES];
    double sides[2][MAX_PATCH_AXES]; // the point, moved slightly to either side
    double tolerance;                // of `point` along `axis`
    bool is_boundary;                // of space
    uint64_t label;                  // of the spline piece or the triangle that it lies on, or 0
} FacetSample;

bool facet_is_in_set(const FacetSample *facet, const Set *set);

// For a facet of the set inside the domain, the side of the region out of which the normal points.
// -1 if the set names no such region.
int facet_find_inner_side(const FacetSample *facet, const Set *set);

// Sets facet->sides from a gradient, with steps that are small for `box`.
void facet_set_sides(const RegionMap *map, FacetSample *facet, const AxisBox *box,
                     const double *gradient);

// Sets facet->label, after the sides.
void facet_set_label(const RegionMap *map, FacetSample *facet, const AxisBox *box);
