// A set, resolved into parts that do not overlap.
#pragma once

#include "geometry/csg/hyperball.h"
#include "geometry/csg/section.h"

// The product of charts of one dimension on one face with intervals or values of the other axes. A
// domain without a shape has one chart, a point. So has a hyperball, whose `section` replaces it.
typedef struct {
    const Chart *charts;
    int chart_count;
    int shape_axis_count, shape_dimension, dimension;
    double tolerance;         // of the shape
    double inset;             // by which points on the boundary of a region are moved into it
    AxisMask fixed;           // by a slice, or by being an end of the box
    const double *values;     // of those axes
    int end_axis, end_normal; // the end of an interval that gives the normal; 0 if none does
    BallSection section;      // its `ball` is NULL for any other shape
} Part;

typedef struct {
    Part *items;
    int count;
} Parts;

Parts set_resolve_parts(Arena *arena, const Domain *domain, const Set *set);

// Whether the axis is one of the intervals along which the part extends.
static inline bool part_spans(const Part *part, int axis) {
    return axis >= part->shape_axis_count && !mask_has(part->fixed, axis);
}

// Writes the shape's coordinates of a point of one of the part's charts.
void part_write_point(const Domain *domain, const Part *part, Vec point, double *coordinates);

// Writes the hyperball's coordinates and the normal into `row`, for a point of the unit ball or
// sphere along the free axes of the part's section.
void part_write_ball_point(const Domain *domain, const Part *part, const double *unit, double *row);

// Writes the other coordinates into `row`, from the entries of `cube` after the shape's. Time and
// varied axes get their lower bounds. Returns the volume of the intervals of space.
double part_map_intervals(const Domain *domain, const Part *part, const double *cube, double *row);

// Writes the normal at a point of one of the part's charts.
void part_write_normal(const Domain *domain, const Part *part, Vec point, double *normal);
