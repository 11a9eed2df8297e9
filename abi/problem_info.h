// What the runtime knows of a problem: everything but its expressions.
#pragma once

#include "abi/domain.h"
#include "abi/settings.h"
#include "support/diagnostics.h"

typedef struct {
    const char *name;
    AxisMask axes;       // the coordinates that it depends on
    double low, high;    // may be infinite
    const Shape *region; // outside which it does not exist, or NULL
} Field;

typedef struct {
    const char *name;
    double guess, low, high;
    // An unknown function is `coefficient_count` consecutive unknowns, its Chebyshev coefficients
    // by `degree`. Both are 0 for a number.
    int degree, coefficient_count;
} Unknown;

// "k" for the coefficient "k[0]".
static inline const char *unknown_get_declared_name(Arena *arena, const Unknown *unknown) {
    return arena_copy_string(arena, unknown->name, strcspn(unknown->name, "["));
}

typedef enum { TERM_PDE, TERM_BC, TERM_IC, TERM_DATA, TERM_KIND_COUNT } TermKind;

// The rows of a table, as the points of a term.
typedef struct {
    size_t count;
    int extra_count;      // table columns that the term reads, after domain_point_width()
    const double *rows;   // count x (domain_point_width() + extra_count), all finite
    const bool *measured; // count x output_count; false where the component reads an empty cell
} TermTable;

typedef struct {
    const char *label; // the user's, or "bc 2"
    TermKind kind;
    Span span;
    int output_count;
    double weight;          // from the `loss` block; 0 switches the term off
    AxisMask free_axes;     // the coordinates that its residual, `where` or `weight` depend on
    const Set *set;         // where it holds, unless it has a table
    const TermTable *table; // or NULL
    // A generated transmission condition between materials, of kind bc and after the user's terms.
    // It holds at the points of `set` where the term's level set function is 0.
    bool on_interface;
} Term;

enum { MAX_SMALL_FEATURES = 1024 };

// A box that contains a narrow peak, steep step or small region of a term's data. An 11-point Gauss
// rule per axis sees it on cells no wider than `resolution`. Unlisted features are seen on cells of
// a quarter of each axis. The arrays have one entry per axis.
typedef struct {
    int term;
    AxisMask axes;            // those with a finite resolution
    const double *low, *high; // equal where the term's set fixes the coordinate
    const double *resolution;
    bool is_region; // of a condition, so that the data are smooth within it
} SmallFeature;

enum { MAX_MODES = 200 };

// From `eigenvalue`. Unknown 0 is the eigenvalue in the terms, and unknown k that of mode k. There
// are no others. A patch solution has the fields of each mode in turn.
typedef struct {
    int mode_count;  // 0 for any other problem
    bool is_complex; // the fields are, so they alternate real and imaginary parts
    double target;   // the modes are those whose eigenvalues are nearest to it
    Span span;
} Eigenproblem;

typedef struct {
    Domain domain;
    const Field *fields;
    int field_count;
    const Unknown *unknowns;
    int unknown_count;
    const Term *terms;
    int term_count;
    const AxisMask *input_feature_axes; // the axes that each extra network input depends on
    int input_feature_count;
    const SmallFeature *small_features;
    int small_feature_count;
    bool small_features_incomplete; // a limit ended the search, so there may be more
    Eigenproblem eigenproblem;
    Settings settings;
} ProblemInfo;

// Over the reals, a complex mode u counts twice: as u and as i u.
static inline int eigenproblem_count_real_modes(const Eigenproblem *eigenproblem) {
    return eigenproblem->mode_count * (1 + eigenproblem->is_complex);
}

static inline const char *term_kind_name(TermKind kind) {
    static const char *const names[] = {"pde", "bc", "ic", "data"};
    return names[kind];
}
