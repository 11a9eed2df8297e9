// Expressions and problems as .pde text.
#pragma once

#include "abi/point_format.h"
#include "ir/problem.h"

enum { MAX_PRINTED_BYTES = 20000 };

// Text that parses back to the same value, truncated with "..." after MAX_PRINTED_BYTES. Without a
// problem, symbols get generated names: x0, p0, f0.
char *print_expr(Arena *arena, const Problem *problem, const Expr *expr);
char *print_tensor(Arena *arena, const Problem *problem, Tensor tensor);

// A set as it is written after `at`: "boundary and x = 0". Shapes are expanded.
char *print_set(Arena *arena, const Domain *domain, const Set *set);

// The listing for `--emit ir`: the declarations, the shared subexpressions, and every residual.
char *print_problem(Arena *arena, const Problem *problem);
