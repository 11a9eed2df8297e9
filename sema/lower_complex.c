// Complex values: their built-in functions, and their conversion to real components.
#include "ir/passes/complex_split.h"
#include "sema/lower.h"

#include <string.h>

bool tensor_is_complex(Tensor tensor) {
    return tensor_contains(tensor) & READS_IMAGINARY;
}

Tensor tensor_interleave_parts(Scope *scope, Tensor tensor) {
    const Expr **items = allocate_items(scope, 2 * tensor.count);
    for (int i = 0; i < tensor.count; i++) {
        ComplexExpr parts = complex_split(scope->graph, tensor.items[i]);
        items[2 * i] = parts.re;
        items[2 * i + 1] = parts.im;
    }
    tensor.items = items;
    tensor.count *= 2;
    tensor.is_complex = true;
    return tensor;
}

Tensor tensor_split_complex(Scope *scope, Tensor tensor) {
    if (!tensor_is_complex(tensor))
        return tensor;
    Tensor parts = tensor_interleave_parts(scope, tensor);
    const Expr **real = allocate_items(scope, tensor.count);
    for (int i = 0; i < tensor.count; i++) {
        if (!expr_is(parts.items[2 * i + 1], 0))
            return parts;
        real[i] = parts.items[2 * i];
    }
    return tensor_like(tensor, real);
}

Tensor tensor_join_parts(Scope *scope, Tensor tensor) {
    if (!tensor.is_complex)
        return tensor;
    tensor.count /= 2;
    tensor.is_complex = false;
    const Expr **items = allocate_items(scope, tensor.count);
    for (int i = 0; i < tensor.count; i++)
        items[i] =
            complex_join(scope->graph, (ComplexExpr){tensor.items[2 * i], tensor.items[2 * i + 1]});
    return tensor_like(tensor, items);
}

Tensor require_real(const LoweringContext *context, Tensor tensor, Span span, const char *what) {
    tensor = tensor_split_complex(context->scope, tensor);
    if (!tensor.is_complex)
        return tensor;
    scope_error(context, span, "%s must be real, but this is complex: take its `re`, `im` or `abs`",
                what);
    return NO_TENSOR;
}

const Expr *lower_real_scalar(const LoweringContext *context, const Node *node, const char *what) {
    Tensor value = require_real(context, lower_value(context, node), node->span, what);
    return require_scalar(context, value, node->span, what);
}

Tensor call_complex_part(const Call *call) {
    Tensor value = call->arguments[0];
    const Expr **items = allocate_items(call->scope, value.count);
    for (int i = 0; i < value.count; i++) {
        ComplexExpr z = complex_split(call->graph, value.items[i]);
        if (strcmp(call->name, "conj") == 0)
            items[i] =
                complex_join(call->graph, (ComplexExpr){z.re, expr_scale(call->graph, -1, z.im)});
        else if (strcmp(call->name, "arg") == 0)
            items[i] = expr_call(call->graph, FUNCTION_ATAN2, z.im, z.re);
        else
            items[i] = strcmp(call->name, "re") == 0 ? z.re : z.im;
    }
    return tensor_like(value, items);
}
