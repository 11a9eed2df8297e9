// Expressions of an eigenproblem. A plain field and the plain eigenvalue belong to the mode that is
// being solved for, and after the solve to the first.
#pragma once

#include "ir/problem.h"

// The `side` of a field's arguments is this plus the mode, from 1, for a field of a given mode.
enum { MODE_SIDE_OFFSET = 1024 };

// The mode of an OP_FIELD node, from 1; 0 for a plain field.
static inline int field_get_mode(const Expr *field) {
    int side = field->operands[0]->index;
    return side > MODE_SIDE_OFFSET ? side - MODE_SIDE_OFFSET : 0;
}

// Replaces the plain fields and the plain eigenvalue by those of `mode`, from 1.
const Expr *expr_select_mode(Graph *graph, const Expr *expr, int mode);
Tensor tensor_select_mode(Graph *graph, Tensor tensor, int mode);

// "u (mode 2)"
const char *format_mode_name(Arena *arena, const char *name, int mode);
