// Lowers complex expressions to pairs of real ones. Until then, the imaginary unit is a symbol, so
// algebra, tensors and substitution need not know of it.
#pragma once

#include "ir/expr.h"

typedef struct {
    const Expr *re, *im;
} ComplexExpr;

static inline bool expr_is_complex(const Expr *expr) {
    return expr_has_symbol(expr, SYMBOL_IMAGINARY);
}

// re + i * im
const Expr *complex_join(Graph *graph, ComplexExpr parts);

// The real and imaginary parts, on the principal branch of each function. The operands of
// comparisons, of field arguments and of functions without complex_supports_function must be real.
ComplexExpr complex_split(Graph *graph, const Expr *expr);

bool complex_supports_function(Function function);

// |z|^2
const Expr *complex_square_modulus(Graph *graph, ComplexExpr z);
