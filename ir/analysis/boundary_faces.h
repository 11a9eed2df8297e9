// The boundary faces of a domain, the conditions on them, and the equations' leading derivatives.
#pragma once

#include "ir/analysis/probe.h"

enum { MAX_BOUNDARY_FACES = 16, MAX_FACE_CONDITIONS = 64 };

// An end of an axis, or the boundary of a disk or ball.
typedef struct {
    const Set *set;
    const Expr *distance; // 0 on the face, with unit gradient there, and positive inside
    double size;
} BoundaryFace;

// One component of a term, on one face.
typedef struct {
    const BoundaryFace *face;
    const Expr *residual, *where;
    const Expr *field; // the first that it reads
    const Expr *value; // the value prescribed for `field`, or nullptr if it is not explicit
    ProbePoints points;
} FaceCondition;

typedef struct {
    const Probe *probe;
    BoundaryFace items[MAX_BOUNDARY_FACES];
    FaceCondition conditions[MAX_FACE_CONDITIONS];
    int count, condition_count;
} BoundaryFaces;

// Finds none beyond MAX_ENRICHED_AXES coordinates or MAX_ENRICHED_TERMS terms.
const BoundaryFaces *find_boundary_faces(const Probe *probe);

static inline bool face_is_initial(const Domain *domain, const BoundaryFace *face) {
    return face->set->kind == SET_SLICE && face->set->axis == domain_time_axis(domain);
}

// The points, moved inward from the face by `fraction` of its size. For a spherical face they must
// lie on it.
ProbePoints face_offset_points(const Probe *probe, ProbePoints points, const BoundaryFace *face,
                               double fraction);

// The fields and their derivatives that the expression reads outside integrals.
ExprList expr_list_fields(Arena *arena, const Expr *expr);

// The highest derivative of a field along one axis alone, and the equation that holds it.
typedef struct {
    int order; // 0 if there is none
    const Expr *field, *residual;
} LeadingDerivative;

LeadingDerivative find_leading_derivative(const Probe *probe, int field, int axis);

// Rounds to three significant digits, so that heuristic scale factors are machine-independent.
double round_significant(double value);

// Enrichment functions, and the residual weights that go with them.
typedef struct {
    ExprList inputs;
    const Expr *singularity_weight; // for equations of first order; others take its square
    const Expr *layer_weight;       // for all equations
    Axis *axes;
} BoundaryEnrichment;

static inline const Expr *expr_add_number(Graph *graph, const Expr *expr, double number) {
    return expr_add(graph, expr, expr_number(graph, number));
}

static inline const Expr *expr_square(Graph *graph, const Expr *expr) {
    return expr_multiply(graph, expr, expr);
}

// The maximum of `expr` and `minimum`, with the derivative of `expr` at a tie.
static inline const Expr *expr_clamp_below(Graph *graph, const Expr *expr, double minimum) {
    const Expr *floor = expr_number(graph, minimum);
    return expr_if(graph, expr_condition(graph, OP_LESS, expr, floor), floor, expr);
}
