// Residuals and their Jacobians as pointwise functions, for callers with their own discretisation.
#pragma once

#include "ir/problem.h"

// Its expressions read only `columns`, and param i as scaling i.
typedef struct {
    const char *skip_reason; // why the term is not exported (nothing else is then set), or nullptr
    const char *const *input_names;
    ExprList inputs;  // the term's own nodes
    ExprList columns; // the symbol that stands for each
    ExprList outputs; // the residuals, then each one's derivative by each input
} ResidualExport;

// One for each term. Warns of each term that is skipped and each param that is frozen.
const ResidualExport *export_residuals(Arena *arena, const Problem *problem,
                                       Diagnostics *diagnostics);

// Whether the param is recomputed from others unless the caller changes it from the file's value.
static inline bool param_is_derived(const Param *param) {
    return !param->structural && expr_has_symbol(param->definition, SYMBOL_PARAM);
}
