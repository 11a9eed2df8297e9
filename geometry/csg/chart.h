// Charts: smooth maps of a unit cube whose images partition any part of a shape. Sampling,
// quadrature and meshes work on the cube only.
#pragma once

#include "geometry/csg/facets/facet_chart.h"
#include "geometry/csg/solid.h"

// Maps [0, 1] onto a range, linearly or as centre - reach cos(angle). The cosine substitution
// removes the square-root singularity at a vertical tangent.
typedef struct {
    bool is_cosine;
    double start, length; // of the range, or of the cosine's angle
    double centre, reach;
} IntervalMap;

// A line, or half of an ellipse: y + slope d + rise sqrt(1 - (d / reach)^2) at a distance d from x.
typedef struct {
    double x, y, slope, rise, reach;
    const CubicPiece *cubic; // if given, it is the graph of this piece
} ArcFunction;

// The region of a plane between the graphs of two functions of x.
typedef struct {
    Plane plane;
    double left, right;
    ArcFunction lower, upper;
} Trapezoid;

typedef enum {
    CHART_POINT,
    CHART_ARC,    // a range of a curve
    CHART_CELL,   // of a plane
    CHART_BAND,   // of a ball's or a cylinder's surface: its fibres between two other surfaces
    CHART_COLUMN, // the solid above and below a cell
    CHART_FACETS, // triangles of an imported surface
    CHART_FACETED_SOLID,
} ChartKind;

enum { ALL_LAYERS = -1 };

typedef struct {
    ChartKind kind;
    Face face; // that it lies on, if any
    const Solid *solid;
    IntervalMap along; // the cube's first coordinate
    union {
        Vec point;
        Conic curve;
        struct {
            const Quadric *surface;
            Cut lower, upper;
        } band;
        Trapezoid cell;
        const FacetChart *facets;
    };
    bool is_cosine_across;  // a column's second coordinate
    int layer, layer_count; // a column may pass through the solid several times
} Chart;

// A line along a cylinder or a circle around a ball, for t from 0 to `end`.
typedef struct {
    Conic curve;
    double end;
    double area; // the area element, per unit of t and of the angle
} Fibre;

typedef struct {
    double low, high;
    bool round; // at either end
} ZInterval;

enum { MAX_LAYER_CUTS = 6 * MAX_PRIMITIVES_3D + 2 };

IntervalMap interval_map_linear(double low, double high);

// Onto [low, high], with zero derivative at `left` and `right`, which enclose that range.
IntervalMap interval_map_cosine(double low, double high, double left, double right);

double arc_function_evaluate(const ArcFunction *function, double x);

// The fibre at an angle around a cylinder, or down from a ball's top.
Fibre surface_get_fibre(const Quadric *surface, double angle);

// The intervals of z in which the vertical line at (x, y) is inside the solid.
int solid_find_z_intervals(const Solid *solid, double x, double y,
                           ZInterval layers[MAX_LAYER_CUTS]);

Chart chart_from_cell(const Trapezoid *cell);

int chart_get_dimension(const Chart *chart);

// Whether it is a FacetChart, on which a Gauss rule is of no use.
static inline bool chart_is_faceted(const Chart *chart) {
    return chart->kind == CHART_FACETS || chart->kind == CHART_FACETED_SOLID;
}

// Maps a point of the cube, and returns the Jacobian determinant, which is constant along the last
// coordinate of a cell, band or column. Returns 0 where the chart is undefined.
double chart_map_point(const Chart *chart, const double *cube, Vec *point);

// Finds a point of the cube with a positive Jacobian determinant.
bool chart_find_anchor(const Chart *chart, double cube[3]);
