// Norms of the fields, of their changes, and of the residual in each leaf.
#pragma once

#include "runtime/patches/discretisation.h"

// Means over the domain. They omit cells so small that only an unbounded field would count there.
typedef struct {
    double mean, variance;
    double size;  // what the field's errors are relative to: normally its standard deviation
    double scale; // the geometric mean of the cells' scales
} FieldNorms;

// One for each field.
FieldNorms *norms_measure_fields(Arena *arena, const Discretisation *discretisation);

// The size of the solution in the units of the weighted rows.
double norms_get_row_unit(const Discretisation *discretisation, const FieldNorms *norms);

// The mean square of coefficients - saved, for each field.
double *norms_measure_change(Arena *arena, const Discretisation *discretisation);

// The same as a root mean square relative to the field's size, for the worst field.
double norms_get_relative_change(const Discretisation *discretisation, const FieldNorms *norms,
                                 const double *changes);

// Sets each leaf's indicator and the residual's norms, relative to the solution.
void norms_record_residual(Discretisation *discretisation, const FieldNorms *norms);

// Adopts the measured sizes as field scales if the ratios differ much. Returns whether it did.
bool norms_update_scales(Discretisation *discretisation, const FieldNorms *norms);
