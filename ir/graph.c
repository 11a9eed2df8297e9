// Hash-consing, the graph's limits, and the order of nodes.
#include "ir/graph.h"

#include "support/random.h"

#include <stdlib.h>
#include <string.h>

enum { INITIAL_SLOT_COUNT = 256, MAX_OPERANDS = 8 * MAX_GRAPH_NODES };

// About one second of work. The unit is one interpreter instruction.
enum { MAX_WORK = 80000000, WORK_PER_NODE = 4 };
static const char work_limit_message[] =
    "this is too large: its evaluation exceeds the limit of 80 million steps";

Graph *graph_create(Arena *arena) {
    Graph *graph = ARENA_NEW(arena, Graph);
    *graph = (Graph){.arena = arena,
                     .slots = ARENA_ARRAY(arena, Expr *, INITIAL_SLOT_COUNT),
                     .slot_count = INITIAL_SLOT_COUNT,
                     .derivatives = {.arena = arena},
                     .work_left = INT64_MAX};
    return graph;
}

Arena *graph_arena(Graph *graph) {
    return graph->arena;
}

uint32_t graph_size(const Graph *graph) {
    return graph->size;
}

void graph_set_span(Graph *graph, Span span) {
    graph->span = span;
}

Span graph_adopt_span(Graph *graph, const Expr *origin) {
    Span before = graph->span;
    if (origin->span.source)
        graph->span = origin->span;
    return before;
}

const char *graph_get_error(const Graph *graph) {
    return !graph->error && graph->work_left < 0 ? work_limit_message : graph->error;
}

void graph_begin_work_limit(Graph *graph) {
    graph->work_left = MAX_WORK;
}

void graph_end_work_limit(Graph *graph) {
    graph->work_left = INT64_MAX;
    graph->error = nullptr;
}

int64_t *graph_work_left(Graph *graph) {
    return &graph->work_left;
}

bool graph_count_work(Graph *graph, int nodes) {
    graph->work_left -= (int64_t)WORK_PER_NODE * nodes;
    graph->error = graph_get_error(graph);
    return !graph->error;
}

void graph_clear_error(Graph *graph) {
    graph->error = nullptr;
}

const Expr *graph_set_error(Graph *graph, const char *error) {
    if (!graph->error)
        graph->error = error;
    return expr_number(graph, 1);
}

void *scratch_alloc(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory)
        abort();
    return memory;
}

static int compare_numbers(double a, double b) {
    if (isnan(a) || isnan(b))
        return !isnan(b) - !isnan(a);
    return (a > b) - (a < b);
}

Partial partial_along(Partial partial, int axis) {
    int at = partial.order++;
    for (; at > 0 && partial.axes[at - 1] > axis; at--)
        partial.axes[at] = partial.axes[at - 1];
    partial.axes[at] = (uint8_t)axis;
    return partial;
}

int partial_compare(Partial a, Partial b) {
    return a.order != b.order ? a.order - b.order : memcmp(a.axes, b.axes, a.order);
}

// Constants sort first, as in k*x.
static int get_symbol_rank(SymbolKind kind) {
    return kind == SYMBOL_PARAM || kind == SYMBOL_UNKNOWN ? (int)kind - SYMBOL_JUMP_MARKER
                                                          : (int)kind;
}

static int compare_attributes(const Expr *a, const Expr *b) {
    if (a->op != b->op)
        return (int)a->op - (int)b->op;
    if (a->symbol != b->symbol)
        return get_symbol_rank(a->symbol) - get_symbol_rank(b->symbol);
    if (a->function != b->function)
        return (int)a->function - (int)b->function;
    if (a->reduction != b->reduction)
        return (int)a->reduction - (int)b->reduction;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    if (a->count != b->count)
        return a->count - b->count;
    return a->op == OP_NUMBER ? compare_numbers(a->number, b->number)
                              : partial_compare(a->partial, b->partial);
}

int expr_compare(const Expr *a, const Expr *b) {
    while (a != b) {
        int order = compare_attributes(a, b);
        if (order)
            return order;
        int i = 0;
        while (i < a->count && a->operands[i] == b->operands[i])
            i++;
        if (i == a->count) // only their arrays or sets differ
            return a->id < b->id ? -1 : 1;
        a = a->operands[i];
        b = b->operands[i];
    }
    return 0;
}

static bool are_same_node(const Expr *a, const Expr *b) {
    if (compare_attributes(a, b) != 0 || a->array != b->array || a->set != b->set)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->operands[i] != b->operands[i])
            return false;
    return true;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    return random_bits(&(Random){hash ^ value});
}

static uint64_t hash_node(const Expr *node) {
    uint64_t bits = 0;
    if (node->op == OP_NUMBER)
        memcpy(&bits, &node->number, sizeof bits);
    else
        memcpy(&bits, node->partial.axes, sizeof bits);
    uint64_t kind = node->op | node->symbol << 8 | node->function << 16;
    uint64_t hash = mix(mix(kind | (uint64_t)node->partial.order << 24, bits),
                        (uint32_t)node->index ^ (uintptr_t)node->array);
    for (int i = 0; i < node->count; i++)
        hash = mix(hash, node->operands[i]->id);
    return hash;
}

static Expr **find_slot(const Graph *graph, const Expr *node) {
    size_t mask = graph->slot_count - 1, at = hash_node(node) & mask;
    while (graph->slots[at] && !are_same_node(graph->slots[at], node))
        at = (at + 1) & mask;
    return &graph->slots[at];
}

static void grow_slots(Graph *graph) {
    Expr **old = graph->slots;
    size_t old_count = graph->slot_count;
    graph->slot_count *= 2;
    graph->slots = ARENA_ARRAY(graph->arena, Expr *, graph->slot_count);
    for (size_t i = 0; i < old_count; i++)
        if (old[i])
            *find_slot(graph, old[i]) = old[i];
}

static uint32_t get_step_flags(const Expr *node) {
    if (!expr_is_step(node))
        return 0;
    if (node->contains & CONTAINS_FIELD)
        return CONTAINS_THRESHOLD;
    return node->axes ? CONTAINS_SWITCH : 0;
}

static void compute_node_summary(Expr *node) {
    node->contains = 0;
    node->axes = 0;
    node->depth = 1;
    for (int i = 0; i < node->count; i++) {
        const Expr *operand = node->operands[i];
        node->contains |= operand->contains;
        node->axes |= operand->axes;
        if (operand->depth >= node->depth)
            node->depth = operand->depth + 1;
    }
    if (node->op == OP_SYMBOL)
        node->contains = 1U << node->symbol;
    if (node->op == OP_SYMBOL && node->symbol == SYMBOL_COORDINATE)
        node->axes = (AxisMask)1 << node->index;
    node->contains |= (node->op == OP_FIELD ? CONTAINS_FIELD : 0) |
                      (node->op == OP_INTEGRAL ? CONTAINS_INTEGRAL : 0) |
                      (node->reduction != REDUCTION_INTEGRAL ? CONTAINS_EXTREMUM : 0) |
                      get_step_flags(node);
}

const Expr *graph_intern(Graph *graph, Expr node) {
    graph_count_work(graph, 2);
    Expr **slot = find_slot(graph, &node);
    if (*slot) {
        if (!(*slot)->span.source)
            (*slot)->span = graph->span;
        return *slot;
    }
    compute_node_summary(&node);
    if (node.depth > MAX_GRAPH_DEPTH)
        return graph_set_error(graph, "an expression is nested beyond the limit of 2000 levels");
    if (!graph->error && (graph->size >= MAX_GRAPH_NODES || graph->operand_count > MAX_OPERANDS))
        graph->error = "the expressions exceed the limit of 500,000 operations";
    if (graph->error && node.count > 0)
        return expr_number(graph, 1);

    node.id = graph->size++;
    node.span = graph->span;
    node.operands =
        node.count ? ARENA_COPY(graph->arena, const Expr *, node.operands, node.count) : nullptr;
    graph->operand_count += (size_t)node.count;
    Expr *made = ARENA_NEW(graph->arena, Expr);
    *made = node;
    *slot = made;
    if (2 * (size_t)graph->size > graph->slot_count)
        grow_slots(graph);
    return made;
}
