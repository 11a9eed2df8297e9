// Building the tree, for the grammar's actions.
#include "parser/parser.h"

Node *node_append(Parser *parser, Node *parent, Node *child) {
    ARENA_PUSH(parser->arena, Node *, parent->children, parent->count) = child;
    if (parent->depth <= child->depth)
        parent->depth = child->depth + 1;
    parser->too_deep |= parent->depth > MAX_NESTING;
    return parent;
}

Node *node_new(Parser *parser, NodeKind kind, Span span, Node *first, Node *second) {
    Node *node = ARENA_NEW(parser->arena, Node);
    node->kind = kind;
    node->span = span;
    if (first)
        node_append(parser, node, first);
    if (second)
        node_append(parser, node, second);
    return node;
}

Node *node_leaf(Parser *parser, NodeKind kind, const Token *token) {
    Node *node = node_new(parser, kind, token->span, nullptr, nullptr);
    node->text = token->text;
    node->number = token->number;
    node->unit = token->unit;
    return node;
}

Node *node_chain(Parser *parser, NodeKind kind, Node *left, ChainOperator chain_operator,
                 Node *right) {
    Node *chain = left->kind == kind ? left : node_new(parser, kind, left->span, left, nullptr);
    chain->span.end = right->span.end;
    right->chain_operator = chain_operator;
    return node_append(parser, chain, right);
}

void add_item(Parser *parser, Span span, Node *target, const Node *value, const Node *range) {
    Item item = {.span = span, .target = target, .value = value, .range = range};
    item.names = target->count > 0 ? (const Node *const *)target->children
                                   : ARENA_COPY(parser->arena, const Node *, &target, 1);
    item.name_count = target->kind == NODE_TUPLE ? target->count : 1;
    Statement *statement = &parser->statement;
    ARENA_PUSH(parser->arena, Item, statement->items, statement->item_count) = item;
}
