// A solution that is interpolated along varied axes, in flat arrays. Each member solves the problem
// at one position of those axes, on its own tree over the other axes.
#pragma once

#include "abi/patch_solution.h"

enum {
    MAX_SAMPLED_AXES = 4,
    MAX_FAMILY_AXES = MAX_SOLUTION_AXES + MAX_SAMPLED_AXES,
    MAX_BOX_TERMS = 512,
};

// A member that a box interpolates, and one function of the box's basis.
typedef struct {
    int32_t member;
    uint8_t degrees[MAX_SAMPLED_AXES]; // of a product of sqrt(2 k + 1) P_k
} FamilyTerm;

// A part of the sampled axes, on which the solution is a sum of members times polynomials.
typedef struct {
    double low[MAX_SAMPLED_AXES], high[MAX_SAMPLED_AXES];
    uint32_t logarithmic_axes; // bit k: polynomials in the logarithm of sampled axis k
    int32_t first_term, term_count;
    // In `coefficients`, of a square matrix: row i has each member's coefficient of basis function
    // i.
    size_t offset;
} FamilyBox;

typedef struct {
    int32_t sampled_count;
    int32_t sampled_axes[MAX_SAMPLED_AXES]; // ascending
    const PatchSolution *members;           // all with the same `maps_bounds`
    const double *positions;                // member_count x sampled_count
    const FamilyBox *boxes;
    const FamilyTerm *terms;
    const double *coefficients;
    size_t member_count, box_count, term_count, coefficient_count;
} PatchFamily;

// Which sampled axis `axis` is, or -1.
static inline int family_find_sampled_axis(const PatchFamily *family, int axis) {
    for (int k = 0; k < family->sampled_count; k++)
        if (family->sampled_axes[k] == axis)
            return k;
    return -1;
}

// The index of the member whose position is nearest, relative to the magnitudes along each axis.
size_t family_find_nearest_member(const PatchFamily *family, const double *position);
