// The lines and planes through a domain on which a picture shows a quantity.
#pragma once

#include "abi/domain.h"
#include "support/arena.h"

enum { NO_AXIS = -1, MAX_SLICES = 3 };

// A uniform grid along one or two axes, with the other axes fixed.
typedef struct {
    int across, up;      // `up` is NO_AXIS on a line
    double at[MAX_AXES]; // of the other axes
    const char *caption; // such as "t = 0.5", or empty
    bool polar;          // `across` and `up` are a radius and an angle, and are drawn as such
    bool true_aspect;    // both directions are lengths
    Axis x, y;           // of the picture
    int columns, rows;
    const double *outline; // the segments around a shape, if it has one
    size_t segment_count;
    size_t point_count; // the nodes that lie in the domain
    const size_t *nodes;
    const double *points; // of domain_point_width()
} PlotSlice;

typedef struct {
    PlotSlice items[MAX_SLICES];
    int count;
} PlotSlices;

// For a quantity that depends on `axes`, with about `budget` nodes in total. With more than two
// axes there are MAX_SLICES planes, or one if `single` is true.
PlotSlices slices_create(Arena *arena, const Domain *domain, AxisMask axes, size_t budget,
                         bool single);

typedef struct {
    double x, y;
} PlotPosition;

// Where a point of the domain is drawn on a plane.
PlotPosition slice_project_point(const PlotSlice *slice, const double *point);

// Node `index` of a uniform grid of `count` nodes, with exact end points.
double axis_get_grid_node(const Axis *axis, int index, int count);

// Sets `at` for the axes outside `drawn`, so that the slice intersects the domain.
void fix_other_axes(const Domain *domain, AxisMask drawn, double *at);
