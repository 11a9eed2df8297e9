// Random expressions for property tests. They are finite, and of modest size, for all real leaves.
#pragma once

#include "ir/expr.h"
#include "support/random.h"

typedef struct {
    Graph *graph;
    Random random;
    const Expr *const *leaves; // coordinates, fields, or anything else
    const double *values;      // of the leaves at one point, or nullptr
    int leaf_count;
    bool nonsmooth; // also use if, abs, min, max, sign and floor
} ExprGenerator;

typedef struct {
    const Expr *expr;
    double value; // at that point, computed without the graph
} RandomExpr;

RandomExpr random_expr(ExprGenerator *generator, int depth);
