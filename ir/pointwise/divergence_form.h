// Writes an equation as source - div(flux), with no second derivative in either.
#pragma once

#include "ir/pointwise/builder.h"

typedef struct {
    const Expr *source, *flux[MAX_PATCH_AXES];
} DivergenceForm;

// Component `component` of an equation. The derivatives of the fields in the bit mask `moved` go
// into the flux too. False if there is no such form with the compiler's interface conditions.
bool divergence_form_derive(const PointwiseBuilder *builder, const LocalTerm *equation,
                            int component, uint64_t moved, DivergenceForm *form);

// Whether a + b depends on `node`, other than through rounding error.
bool sum_depends_on(const PointwiseBuilder *builder, const Expr *a, const Expr *b,
                    const Expr *node);

static inline int field_get_space_order(const PointwiseBuilder *builder, const Expr *field) {
    return order_along(field->partial, first_axes(builder->domain->space_count));
}
