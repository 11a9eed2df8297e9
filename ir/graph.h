// The graph's representation, private to the files that implement expr.h.
#pragma once

#include "ir/node_map.h"

struct Graph {
    Arena *arena;
    Expr **slots; // a hash table of every node
    size_t slot_count, operand_count;
    uint32_t size;
    NodeMap derivatives;
    Span span;
    const char *error;
    int64_t work_left;
};

// Hash-conses `node` without simplifying it.
const Expr *graph_intern(Graph *graph, Expr node);

// Records `error` unless one is set already, and returns the placeholder node.
const Expr *graph_set_error(Graph *graph, const char *error);

// Charges the work of visiting `nodes` nodes. Returns false if an error is set.
bool graph_count_work(Graph *graph, int nodes);

// Gives new nodes the span of `origin`, if it has one. Returns the previous span.
Span graph_adopt_span(Graph *graph, const Expr *origin);

// A structural total order, so that results do not depend on the order of node creation.
int expr_compare(const Expr *a, const Expr *b);

// Temporary memory for a constructor's lists, kept out of the arena. Release it with free().
void *scratch_alloc(size_t count, size_t size);

#define SCRATCH_ARRAY(Type, count) ((Type *)scratch_alloc((size_t)(count), sizeof(Type)))
