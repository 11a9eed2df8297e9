// Row weights that do not depend on units: each residual is divided by the size of its symbol, the
// sum over its channels of |derivative| * wavenumber^order * field scale.
#pragma once

#include "runtime/patches/rows.h"

// Sets the field scales of the cells that have no Jacobian, and the scales of the blocks that are
// new or read only such cells.
void scaling_update_rows(const Discretisation *discretisation);

// The part of the symbol that entry `index` gives, without the field's scale.
double scaling_compute_entry_symbol(const BlockValues *values, int index);

// A factor in a component's scale that is no part of its error indicator.
double scaling_get_flux_gain(const Discretisation *discretisation, const RowBlock *block,
                             int component);

// The pseudo-time term of an equation is `factor` times the derivative of `entry`, its principal
// part, times `channel`. Its sign is that of diffusion.
typedef struct {
    int entry; // or -1 if the equation has no second derivative
    PatchChannel channel;
    double factor;
} MassTerm;

MassTerm scaling_find_mass_term(const Discretisation *discretisation, const BlockValues *values,
                                int component);
