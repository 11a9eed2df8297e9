// The expressions and network kernels that a model compiled most recently.
#pragma once

#include "model/model.h"

// Unloads the kernels. The cache itself belongs to the model's arena.
void cache_free(EvaluatorCache *cache);

// Valid until 16 other lists of expressions have been requested.
KernelSource *cache_get_kernels(Model *model, const Expr *const *exprs, int count);

// Compiles an expression that the user typed. Returns false after reporting an error.
bool model_compile_expression(Model *model, const char *text, Tensor *tensor,
                              Diagnostics *diagnostics);

// For when the same text means something else, as in another mode. `cache` may be nullptr.
void cache_forget_expressions(EvaluatorCache *cache);
