#include "ir/modes.h"

#include "ir/node_map.h"

static const Expr *select_in_node(Graph *graph, const Expr *node, const Expr **operands, int mode) {
    if (node->op == OP_FIELD_ARGUMENTS && node->index == 0)
        return expr_field_arguments(graph, operands, node->count, MODE_SIDE_OFFSET + mode);
    if (node->op == OP_SYMBOL && node->symbol == SYMBOL_UNKNOWN && node->index == 0)
        return expr_symbol(graph, SYMBOL_UNKNOWN, mode);
    return node->contains & (CONTAINS_FIELD | 1U << SYMBOL_UNKNOWN)
               ? expr_rebuild(graph, node, operands)
               : node;
}

const Expr *expr_select_mode(Graph *graph, const Expr *expr, int mode) {
    Arena scratch = {0};
    NodeMap selected = {.arena = &scratch};
    ExprList nodes = expr_nodes(&scratch, &expr, 1, true);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        const Expr **operands = ARENA_ARRAY(&scratch, const Expr *, node->count);
        for (int k = 0; k < node->count; k++)
            operands[k] = node_map_find(&selected, node_key(node->operands[k]))->expr;
        expr = select_in_node(graph, node, operands, mode);
        node_map_add(&selected, node_key(node))->expr = expr;
    }
    arena_free(&scratch);
    return expr;
}

Tensor tensor_select_mode(Graph *graph, Tensor tensor, int mode) {
    const Expr **items = ARENA_ARRAY(graph_arena(graph), const Expr *, tensor.count);
    for (int i = 0; i < tensor.count; i++)
        items[i] = expr_select_mode(graph, tensor.items[i], mode);
    tensor.items = items;
    return tensor;
}

const char *format_mode_name(Arena *arena, const char *name, int mode) {
    return arena_format(arena, "%s (mode %d)", name, mode);
}
