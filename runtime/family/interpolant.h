// Dimension-adaptive polynomial interpolation on Leja points, over one box of the sampled axes.
//
// Each multi-index of a downward-closed set adds one member and one basis function. The member's
// difference from the interpolant before it, its surplus, measures that interpolant's error.
#pragma once

#include "runtime/family/members.h"

typedef struct {
    uint8_t degrees[MAX_SAMPLED_AXES];
} MultiIndex;

typedef struct {
    Arena arena;
    MemberPool *pool;
    FamilyBox box;
    FamilyTerm *terms;
    // By term and field: the norm of the surplus, and how much of it the members' errors explain.
    double *surpluses, *noise;
    double nodes[MAX_SAMPLED_AXES][MAX_PATCH_DEGREE + 1];
    int node_counts[MAX_SAMPLED_AXES];
    double *sizes; // by field: the geometric mean over the members

    // Errors are relative to `sizes`, for the worst field.
    MultiIndex next;     // where the error is largest
    double next_error;   // infinite until enough members are solved
    double member_error; // the root mean square of their estimates
    double total_error;  // of interpolation and members
    // The logarithmic axes along which polynomials of the coordinate itself fit far better.
    uint32_t polynomial_axes;
} Interpolant;

// It has no terms yet.
Interpolant interpolant_create(MemberPool *pool, FamilyBox box);

// Adds the term `next`. False if its member could not be solved.
bool interpolant_extend(Interpolant *interpolant);

// The axis along which a split serves better than more terms to reach `tolerance`, or -1.
int interpolant_choose_split_axis(const Interpolant *interpolant, double tolerance);

// The square matrix of FamilyBox.offset.
void interpolant_compute_coefficients(const Interpolant *interpolant, double *coefficients);

// The inverse of family_box_normalise.
double family_box_locate(const FamilyBox *box, int k, double normalised);
