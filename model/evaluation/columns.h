// Named scalar expressions, as the columns of a table or the quantities of a picture.
#pragma once

#include "model/model.h"

typedef struct {
    const Expr **exprs;
    const char **names; // "u", or "grad(u)[1]" for a component
    int count;
} Columns;

void columns_add(Arena *arena, Columns *columns, const char *name, const Expr *expr);

// The components of the expressions in `texts`, or the fields if `text_count` is 0. Returns false
// after reporting an error.
bool model_compile_columns(Model *model, Arena *arena, const char *const *texts, int text_count,
                           Columns *columns, Diagnostics *diagnostics);

// Returns false after reporting that the tensor reads `normal` or a table's row, which only a term
// has.
bool tensor_check_evaluable(Tensor tensor, Diagnostics *diagnostics);
