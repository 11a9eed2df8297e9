// The affine scalings of fields and axes, which make training independent of the problem's units.
#pragma once

#include "runtime/objective/objective.h"

// The mean and standard deviation of `count` values that lie `stride` apart.
Affine affine_from_samples(const double *values, size_t count, size_t stride);

// Estimates each field's offset and scale from the conditions and sources. Needs kernels with a
// Jacobian. False after failing the solve.
bool scaling_guess_fields(Objective *objective);

// The current mean and standard deviation of each field; with `before_bounds`, of the value before
// the field's bounds are applied.
void scaling_measure_fields(const Objective *objective, bool before_bounds, Affine *fields);

// Multiplies the output layers by `factor`. At 0, each field equals its offset.
void scaling_multiply_output_layers(Objective *objective, double factor);

// Shrinks a new network's output layers a few times at most, until all residuals are finite, as
// where a root of a field is taken.
void scaling_shrink_until_finite(Objective *objective);

// Changes a field's scaling, and the output layer so that the field is unchanged.
void scaling_change_field(Objective *objective, int field, Affine scaling);

// The same for an axis and the input layers.
void scaling_change_axis(Objective *objective, int axis, Affine scaling);

// The index of the field's output bias among the parameters.
size_t scaling_get_output_bias(const Objective *objective, int field);

// The norm of the field's weights in the output layer.
double scaling_get_output_norm(const Objective *objective, int field);
