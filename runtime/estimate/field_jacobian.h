// F, the Jacobian of the fields at the probes by the parameters of a linearisation. Each field is
// divided by its scale, and the norm of a product is a root mean square over the probes.
#pragma once

#include "runtime/estimate/linearisation.h"

typedef struct {
    const Linearisation *linearisation;
    const bool *has_free_constant;
    size_t probe_count, field_count, row_count; // rows are ordered by probe, then field
    double *matrix;                             // by columns
    double *changes;                            // the last product, with a number for each row
    double *restricted;                         // scratch, with a number for each column
} FieldJacobian;

// A field with `has_free_constant` is replaced by its differences between two points in space.
// False if memory is exhausted.
bool field_jacobian_create(FieldJacobian *jacobian, const Linearisation *linearisation,
                           const double *field_scales, const bool *has_free_constant, Arena *arena);

// changes = F direction. Returns its norm.
double field_jacobian_apply(FieldJacobian *jacobian, const double *direction);

// product = factor F^T changes, with a number for every parameter.
void field_jacobian_apply_transpose(FieldJacobian *jacobian, double factor, double *product);

// The root mean square of one field's `changes`. For a field with a free constant it is the mean
// magnitude, since a pressure is often unbounded at a corner.
double field_jacobian_get_change(const FieldJacobian *jacobian, int field);

// The mean and standard deviation of one field's `changes`.
Affine field_jacobian_get_statistics(const FieldJacobian *jacobian, int field);

// Returns the field of the largest entry of `changes`, and writes the coordinates of its probe.
int field_jacobian_locate_peak(const FieldJacobian *jacobian, double *coordinates);
