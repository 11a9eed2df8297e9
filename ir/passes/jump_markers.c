#include "ir/passes/jump_markers.h"

#include "ir/node_map.h"
#include "ir/passes/complex_split.h"

enum { MAX_SMOOTH_DIVERGENCES = 64 };

Jumps *jumps_create(Graph *graph) {
    Jumps *jumps = ARENA_NEW(graph_arena(graph), Jumps);
    jumps->graph = graph;
    return jumps;
}

ExprList find_jump_markers(Arena *arena, const Jumps *jumps, const Expr *const *roots, int count,
                           bool nested) {
    Arena scratch = {0};
    NodeMap seen = {.arena = &scratch};
    ExprList queue = {0}, markers = {0};
    for (int i = 0; i < count; i++)
        ARENA_PUSH(&scratch, const Expr *, queue.items, queue.count) = roots[i];
    for (int i = 0; i < queue.count; i++) {
        const Expr *node = queue.items[i];
        if (!node || !expr_has_symbol(node, SYMBOL_JUMP_MARKER) ||
            node_map_add(&seen, node_key(node))->number++)
            continue;
        for (int j = 0; j < node->count; j++)
            ARENA_PUSH(&scratch, const Expr *, queue.items, queue.count) = node->operands[j];
        if (node->op == OP_SYMBOL)
            ARENA_PUSH(arena, const Expr *, markers.items, markers.count) = node;
        if (node->op == OP_SYMBOL && nested)
            ARENA_PUSH(&scratch, const Expr *, queue.items, queue.count) =
                jumps->markers[node->index].inner;
    }
    arena_free(&scratch);
    return markers;
}

void jumps_remove_markers(const Jumps *jumps, const Expr **roots, int root_count) {
    Arena scratch = {0};
    ExprList markers =
        find_jump_markers(&scratch, jumps, roots, jumps->count ? root_count : 0, false);
    const Expr **zeros = ARENA_ARRAY(&scratch, const Expr *, markers.count);
    for (int i = 0; i < markers.count; i++)
        zeros[i] = expr_number(jumps->graph, 0);
    expr_replace(jumps->graph, roots, root_count, markers.items, zeros, markers.count);
    arena_free(&scratch);
}

const Expr *remove_jump_markers(const Jumps *jumps, const Expr *expr) {
    if (expr && expr_has_symbol(expr, SYMBOL_JUMP_MARKER))
        jumps_remove_markers(jumps, &expr, 1);
    return expr;
}

// A marker is added to its derivative, so substituting the negated derivative removes both.
const Expr *remove_derivative(Graph *graph, const Expr *expr, const JumpMarker *marker) {
    return expr_substitute(graph, expr, marker->symbol, expr_scale(graph, -1, marker->plain));
}

static void record_smooth_divergence(Jumps *jumps, const Expr *const *flux, int count) {
    for (int i = 0; i < jumps->smooth_divergence_count; i++)
        if (memcmp(jumps->smooth_divergences[i].flux, flux, (size_t)count * sizeof *flux) == 0)
            return;
    Arena *arena = graph_arena(jumps->graph);
    if (jumps->smooth_divergence_count < MAX_SMOOTH_DIVERGENCES)
        ARENA_PUSH(arena, Divergence, jumps->smooth_divergences, jumps->smooth_divergence_count) =
            (Divergence){nullptr, ARENA_COPY(arena, const Expr *, flux, count)};
}

static const Expr *differentiate_real(Jumps *jumps, const Expr *const *flux, JumpMarker marker) {
    Graph *graph = jumps->graph;
    const Expr *clean[MAX_AXES] = {0}, *terms[MAX_AXES] = {0};
    bool suspect = false;
    for (int i = 0; i < marker.count; i++) {
        const Expr *x = expr_symbol(graph, SYMBOL_COORDINATE, marker.first_axis + i);
        clean[i] = remove_jump_markers(jumps, flux[i]);
        terms[i] = expr_derivative(graph, clean[i], x);
        suspect |= clean[i] != flux[i] || (clean[i]->contains & CONTAINS_THRESHOLD) ||
                   ((clean[i]->contains & CONTAINS_SWITCH) && (clean[i]->axes & x->axes));
    }
    marker.plain = expr_sum(graph, terms, marker.count);
    if (!suspect && marker.divergence && (marker.plain->contains & CONTAINS_FIELD))
        record_smooth_divergence(jumps, clean, marker.count);
    if (!suspect || graph_get_error(graph))
        return marker.plain;
    marker.symbol = expr_symbol(graph, SYMBOL_JUMP_MARKER, jumps->count);
    marker.flux = ARENA_COPY(graph_arena(graph), const Expr *, clean, marker.count);
    marker.inner = expr_field_arguments(graph, flux, marker.count, 0);
    ARENA_PUSH(graph_arena(graph), JumpMarker, jumps->markers, jumps->count) = marker;
    return expr_add(graph, marker.plain, marker.symbol);
}

static const Expr *differentiate(Jumps *jumps, const Expr *const *flux, JumpMarker marker) {
    const Expr *re[MAX_AXES] = {0}, *im[MAX_AXES] = {0};
    bool is_complex = false;
    for (int i = 0; i < marker.count; i++)
        is_complex |= expr_is_complex(flux[i]);
    if (!is_complex)
        return differentiate_real(jumps, flux, marker);
    for (int i = 0; i < marker.count; i++) {
        ComplexExpr parts = complex_split(jumps->graph, flux[i]);
        re[i] = parts.re;
        im[i] = parts.im;
    }
    ComplexExpr result = {.re = differentiate_real(jumps, re, marker)};
    result.im = differentiate_real(jumps, im, marker);
    return complex_join(jumps->graph, result);
}

const Expr *jumps_derivative(Jumps *jumps, const Expr *expr, int axis, Span span) {
    return differentiate(jumps, &expr, (JumpMarker){.first_axis = axis, .count = 1, .span = span});
}

const Expr *jumps_divergence(Jumps *jumps, const Expr *const *flux, int count, Span span) {
    return differentiate(jumps, flux,
                         (JumpMarker){.count = count, .divergence = true, .span = span});
}

// The flux is step(level) grad(level) / |grad(level)|^2.
const Expr *jumps_create_delta(Jumps *jumps, const Expr *level, int space_count, Span span) {
    Graph *graph = jumps->graph;
    level = remove_jump_markers(jumps, level);
    const Expr **flux = ARENA_ARRAY(graph_arena(graph), const Expr *, space_count);
    const Expr *zero = expr_number(graph, 0), *square = zero;
    for (int axis = 0; axis < space_count; axis++) {
        flux[axis] = expr_derivative(graph, level, expr_symbol(graph, SYMBOL_COORDINATE, axis));
        square = expr_add(graph, square, expr_multiply(graph, flux[axis], flux[axis]));
    }
    for (int axis = 0; axis < space_count; axis++)
        flux[axis] = expr_if(graph, expr_condition(graph, OP_LESS, level, zero), zero,
                             expr_divide(graph, flux[axis], square));
    JumpMarker marker = {.symbol = expr_symbol(graph, SYMBOL_JUMP_MARKER, jumps->count),
                         .plain = zero,
                         .flux = flux,
                         .count = space_count,
                         .divergence = true,
                         .is_delta = true,
                         .inner = zero,
                         .span = span};
    ARENA_PUSH(graph_arena(graph), JumpMarker, jumps->markers, jumps->count) = marker;
    return marker.symbol;
}

bool jumps_contain_delta(const Jumps *jumps, const Expr *const *roots, int root_count) {
    Arena scratch = {0};
    ExprList markers =
        find_jump_markers(&scratch, jumps, roots, jumps->count ? root_count : 0, true);
    bool contains = false;
    for (int i = 0; i < markers.count; i++)
        contains |= jumps->markers[markers.items[i]->index].is_delta;
    arena_free(&scratch);
    return contains;
}
