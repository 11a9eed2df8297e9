// Visiting and rewriting every node below some roots.
#include "ir/graph.h"

#include <stdlib.h>

typedef struct {
    Graph *graph;
    NodeMap results;
    // For pruning: an expression that contains a target node has at least its id and its `contains`
    // bits.
    uint32_t oldest, shared_contents;
} Replacement;

static const Expr *replace(Replacement *replacement, const Expr *expr);

// Divides directly by divisors that became numbers, so that an integer n/k is exact.
static const Expr *rebuild_product(Replacement *replacement, const Expr *product,
                                   const Expr **operands) {
    Graph *graph = replacement->graph;
    double divisor = 1;
    for (int i = 0; i < product->count; i++) {
        const Expr *old = product->operands[i];
        if (operands[i]->op != OP_NUMBER || old->op != OP_POWER || !expr_is(old->operands[1], -1))
            continue;
        const Expr *base = replace(replacement, old->operands[0]);
        if (base->op == OP_NUMBER && base->number != 0) {
            divisor *= base->number;
            operands[i] = expr_number(graph, 1);
        }
    }
    Span before = graph_adopt_span(graph, product);
    const Expr *result = expr_product(graph, operands, product->count);
    if (divisor != 1)
        result = expr_divide(graph, result, expr_number(graph, divisor));
    graph->span = before;
    return result;
}

static const Expr *replace(Replacement *replacement, const Expr *expr) {
    if (expr->id < replacement->oldest || (replacement->shared_contents & ~expr->contains) ||
        !graph_count_work(replacement->graph, 1))
        return expr;
    const NodeEntry *known = node_map_find(&replacement->results, node_key(expr));
    if (known || expr->count == 0)
        return known ? known->expr : expr;

    const Expr **operands = SCRATCH_ARRAY(const Expr *, expr->count);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        operands[i] = replace(replacement, expr->operands[i]);
        changed |= operands[i] != expr->operands[i];
    }
    const Expr *result = expr;
    if (changed)
        result = expr->op == OP_PRODUCT ? rebuild_product(replacement, expr, operands)
                                        : expr_rebuild(replacement->graph, expr, operands);
    free((void *)operands);
    node_map_add(&replacement->results, node_key(expr))->expr = result;
    return result;
}

void expr_replace(Graph *graph, const Expr **roots, int root_count, const Expr *const *from,
                  const Expr *const *to, int count) {
    Arena scratch = {0};
    Replacement replacement = {graph, {.arena = &scratch}, UINT32_MAX, UINT32_MAX};
    for (int i = 0; i < count; i++) {
        node_map_add(&replacement.results, node_key(from[i]))->expr = to[i];
        replacement.shared_contents &= from[i]->contains;
        if (from[i]->id < replacement.oldest)
            replacement.oldest = from[i]->id;
    }
    for (int i = 0; i < root_count; i++)
        if (roots[i])
            roots[i] = replace(&replacement, roots[i]);
    arena_free(&scratch);
}

const Expr *expr_substitute(Graph *graph, const Expr *root, const Expr *from, const Expr *to) {
    expr_replace(graph, &root, 1, &from, &to, 1);
    return root;
}

typedef struct {
    NodeMap seen;
    ExprList list;
    bool enter_integrals;
} Visit;

static void visit_node(Visit *visit, const Expr *expr) {
    if (!expr || node_map_find(&visit->seen, node_key(expr)))
        return;
    node_map_add(&visit->seen, node_key(expr));
    if (expr->op != OP_INTEGRAL || visit->enter_integrals)
        for (int i = 0; i < expr->count; i++)
            visit_node(visit, expr->operands[i]);
    ARENA_PUSH(visit->seen.arena, const Expr *, visit->list.items, visit->list.count) = expr;
}

ExprList expr_nodes(Arena *arena, const Expr *const *roots, int root_count, bool enter_integrals) {
    Arena scratch = {0};
    Visit visit = {.seen = {.arena = &scratch}, .enter_integrals = enter_integrals};
    for (int i = 0; i < root_count; i++)
        visit_node(&visit, roots[i]);
    ExprList list = {ARENA_COPY(arena, const Expr *, visit.list.items, visit.list.count),
                     visit.list.count};
    arena_free(&scratch);
    return list;
}
