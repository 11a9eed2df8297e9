// A problem as the patch solver sees it: pointwise kernels, and the surfaces where data change.
#pragma once

#include "abi/patch_solution.h"
#include "abi/problem_info.h"

enum { POINTWISE_TILE = 8 };

// `inputs` and `outputs` are rows of `count` values, a positive multiple of POINTWISE_TILE. The
// first input rows are the coordinates.
typedef void PointwiseFunction(const double *inputs, double *outputs, size_t count);

typedef struct {
    PointwiseFunction *function;
    int output_count;
} PointwiseKernel;

// A partial derivative of a field.
typedef struct {
    int field;
    uint8_t orders[MAX_SOLUTION_AXES];
    uint8_t side; // 1 for the second cell of a two-sided term, on an interface the positive one
} PatchChannel;

// An output of PatchProblem.regions, which is 0 where the thing that it guards does not apply.
typedef int PatchGuard;
enum { NO_GUARD = -1 };

// The derivative of a residual component by a channel.
typedef struct {
    int component, channel;
    PatchGuard guard;
} PatchEntry;

enum { NO_MASS_FIELD = -1, SEVERAL_MASS_FIELDS = -2 };

typedef enum {
    PATCH_TERM_INTERIOR,
    PATCH_TERM_FACET,     // on the facets of `set`
    PATCH_TERM_POINTS,    // at `points`
    PATCH_TERM_INTERFACE, // between the two sides of `material`
    // Component field * PatchProblem.max_order + j is the jump of the field's j-th derivative
    // along the vector that is passed as the normal.
    PATCH_TERM_CONTINUITY,
} PatchTermKind;

typedef struct {
    PatchTermKind kind;
    int index;  // in PatchProblem.terms
    int source; // its index in ProblemInfo.terms, or -1 for a generated constraint
    // Inputs: coordinates, a normal component for each axis, channels. Outputs: components,
    // entries.
    const PointwiseKernel *kernel;
    int component_count;
    const PatchChannel *channels;
    int channel_count;
    const PatchEntry *entries; // ordered by component
    int entry_count;
    PatchGuard guard;
    const Set *set;
    const double *points; // rows of domain_point_width()
    int point_count;
    int material;
    // The same inputs, and the components' derivatives by each of `unknowns` in turn; or NULL.
    const PointwiseKernel *unknown_kernel;
    const int *unknowns;
    int unknown_count;
    const int
        *mass_fields; // of an eigenproblem: by component, the field that the eigenvalue multiplies
} PatchTerm;

// A surface on which the region may change, as the zeros of a kernel's one output.
typedef struct {
    const PointwiseKernel *kernel;
    int degree; // along each axis, or -1 if it is not a polynomial
} PatchLevel;

typedef struct {
    int axis;
    double position;
    bool is_required; // a slice or a knot, which is a side of leaves whatever the regions are
} PatchPlane;

typedef struct {
    // Continuity that terms outside the interior imply, as a time derivative on a boundary does.
    uint8_t min_orders[MAX_SOLUTION_AXES];
    bool has_free_constant; // no term reads it without a derivative
} PatchField;

// The memory from which all kernels read the unknowns. The back end sets it.
typedef struct {
    double *values;
} KernelUnknowns;

typedef struct WeakForm WeakForm;

typedef struct {
    const ProblemInfo *info;
    const WeakForm *weak_form; // for the Galerkin solver, which has no `continuity`; or NULL
    KernelUnknowns *unknowns;
    const PatchField *fields;
    const PatchTerm *terms;
    int term_count;
    PatchTerm continuity;
    int max_order; // of a derivative along one axis
    bool is_linear, has_mixed_derivatives;
    bool maps_bounds;        // as in PatchSolution
    bool is_underdetermined; // by the compiler's count of conditions
    bool has_guess;          // the user has chosen the first guess
    int march_axis;          // the axis along which it evolves from its low end, or -1

    // Its outputs are the guards, the levels of the material interfaces, and the conditions that
    // are constant within a region.
    const PointwiseKernel *regions;
    int guard_count, material_count, condition_count;
    const PointwiseKernel *guess; // an output for each field's polynomial
    const PatchLevel *levels;
    int level_count;
    const PatchPlane *planes;
    int plane_count;
    const Shape *const *outlines; // that terms name
    int outline_count;
} PatchProblem;
