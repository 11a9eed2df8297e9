#include "sema/lower.h"

const Expr **allocate_items(Scope *scope, int count) {
    scope->steps += (size_t)count;
    return ARENA_ARRAY(scope->arena, const Expr *, count);
}

Tensor tensor_scalar(Scope *scope, const Expr *item) {
    if (!item)
        return NO_TENSOR;
    const Expr **items = allocate_items(scope, 1);
    items[0] = item;
    return (Tensor){.count = 1, .items = items};
}

Tensor tensor_vector(const Expr *const *items, int count) {
    return (Tensor){.rank = 1, .extents = {count}, .count = count, .items = items};
}

Tensor tensor_matrix(const Expr *const *items, int rows, int columns) {
    return (Tensor){.rank = 2, .extents = {rows, columns}, .count = rows * columns, .items = items};
}

Tensor tensor_like(Tensor shape, const Expr *const *items) {
    shape.items = items;
    return shape;
}

Tensor tensor_copy(Scope *scope, Tensor tensor, const Expr ***items) {
    *items = allocate_items(scope, tensor.count);
    for (int i = 0; i < tensor.count; i++)
        (*items)[i] = tensor.items[i];
    return tensor_like(tensor, *items);
}

uint32_t tensor_contains(Tensor tensor) {
    uint32_t contains = 0;
    for (int i = 0; i < tensor.count; i++)
        contains |= tensor.items[i]->contains;
    return contains;
}

AxisMask tensor_axes(Tensor tensor) {
    AxisMask axes = 0;
    for (int i = 0; i < tensor.count; i++)
        axes |= tensor.items[i]->axes;
    return axes;
}

const char *tensor_describe(Scope *scope, Tensor tensor) {
    if (tensor.rank == 1)
        return arena_format(scope->arena, "a vector of %d", tensor.count);
    if (tensor.rank == 2)
        return arena_format(scope->arena, "a %d by %d matrix", tensor.extents[0],
                            tensor.extents[1]);
    return tensor.rank == 0 ? "a number" : "a condition";
}

static bool widen_zero(Scope *scope, Tensor *zero, Tensor shape) {
    if (zero->rank != 0 || !expr_is(zero->items[0], 0))
        return false;
    const Expr **items = allocate_items(scope, shape.count);
    for (int i = 0; i < shape.count; i++)
        items[i] = zero->items[0];
    *zero = tensor_like(shape, items);
    return true;
}

bool tensor_match(Scope *scope, Tensor *a, Tensor *b) {
    // In one dimension a gradient or normal has one component, and serves as a number.
    if (a->count == 1 && b->count == 1)
        return true;
    if (a->rank == b->rank && a->count == b->count && a->extents[0] == b->extents[0])
        return true;
    return widen_zero(scope, a, *b) || widen_zero(scope, b, *a);
}
