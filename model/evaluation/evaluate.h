// The values of expressions in a model. Functions return false or nullptr after reporting an error.
#pragma once

#include "model/evaluation/cache.h"
#include "model/evaluation/columns.h"

// Evaluates scalar expressions, which may read params, unknowns, fields and integrals. `points` has
// `count` rows of domain_point_width(), and `values` gets a row of `expr_count` for each. Points
// are not tested against the domain. With a network, each new list of expressions costs a
// compilation.
bool model_evaluate(Model *model, const Expr *const *exprs, int expr_count, size_t count,
                    const double *points, double *values, Diagnostics *diagnostics);

// model_evaluate for a picture: integrals get a small budget of nodes, and no warning.
bool model_evaluate_preview(Model *model, const Expr *const *exprs, int expr_count, size_t count,
                            const double *points, double *values, Diagnostics *diagnostics);

// model_evaluate, with NaN and a warning for points that are outside the domain.
bool model_evaluate_inside(Model *model, const Expr *const *exprs, int expr_count, size_t count,
                           const double *points, double *values, Diagnostics *diagnostics);

// Pads rows of coordinates to domain_point_width(). With null `coordinates` the rows are zero.
double *points_from_coordinates(Arena *arena, const Domain *domain, size_t count,
                                const double *coordinates, Diagnostics *diagnostics);
