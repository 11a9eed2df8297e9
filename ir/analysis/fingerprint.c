#include "ir/analysis/fingerprint.h"

#include "ir/print.h"
#include "support/random.h"

#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t word) {
    return random_branch((Random){hash}, word).state;
}

static uint64_t mix_numbers(uint64_t hash, const double *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &numbers[i], sizeof bits);
        hash = mix(hash, bits);
    }
    return hash;
}

static uint64_t mix_text(uint64_t hash, const char *text) {
    do
        hash = mix(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}

typedef struct {
    Arena arena;
    const Problem *problem;
    uint64_t *nodes; // the hash of each, by id; 0 until it is known
} Hasher;

static uint64_t mix_set(Hasher *hasher, uint64_t hash, const Set *set) {
    return mix_text(hash, set ? print_set(&hasher->arena, &hasher->problem->info.domain, set) : "");
}

static uint64_t hash_node(Hasher *hasher, const Expr *node) {
    if (node->op == OP_SYMBOL && node->symbol == SYMBOL_PARAM)
        return mix_numbers(OP_NUMBER, &hasher->problem->params[node->index].value, 1);
    if (node->op == OP_NUMBER)
        return mix_numbers(OP_NUMBER, &node->number, 1);
    uint64_t hash = mix(mix(mix(node->op, node->symbol), node->function), (uint64_t)node->index);
    for (int i = 0; i < node->partial.order; i++)
        hash = mix(hash, node->partial.axes[i]);
    if (node->array)
        hash = mix_numbers(hash, node->array->values, node->array->count);
    if (node->set)
        hash = mix_set(hasher, hash, node->set);
    // The order within a sum or product follows from what else the file holds.
    bool ordered = node->op != OP_SUM && node->op != OP_PRODUCT;
    uint64_t operands = 0;
    for (int i = 0; i < node->count; i++)
        operands += mix(hasher->nodes[node->operands[i]->id], ordered ? (uint64_t)i : 0);
    return mix(hash, operands);
}

static uint64_t mix_exprs(Hasher *hasher, uint64_t hash, const Expr *const *roots, int count) {
    Arena arena = {0};
    ExprList nodes = expr_nodes(&arena, roots, count, true);
    for (int i = 0; i < nodes.count; i++)
        if (hasher->nodes[nodes.items[i]->id] == 0)
            hasher->nodes[nodes.items[i]->id] = hash_node(hasher, nodes.items[i]);
    arena_free(&arena);
    for (int i = 0; i < count; i++)
        hash = mix(hash, hasher->nodes[roots[i]->id]);
    return mix(hash, (uint64_t)count);
}

static uint64_t mix_term(Hasher *hasher, uint64_t hash, const Term *term, const TermExprs *exprs) {
    hash = mix_numbers(mix(hash, term->kind), &term->weight, 1);
    hash = mix_set(hasher, hash, term->set);
    hash = mix_exprs(hasher, hash, exprs->residuals, term->output_count);
    hash = mix_exprs(hasher, hash, &exprs->where, exprs->where != nullptr);
    hash = mix_exprs(hasher, hash, &exprs->weight, exprs->weight != nullptr);
    hash = mix_exprs(hasher, hash, &exprs->level, exprs->level != nullptr);
    const TermTable *table = term->table;
    if (!table)
        return hash;
    int width = domain_point_width(&hasher->problem->info.domain) + table->extra_count;
    for (size_t i = 0; table->measured && i < table->count * (size_t)term->output_count; i++)
        hash = mix(hash, table->measured[i]);
    return mix_numbers(hash, table->rows, table->count * (size_t)width);
}

// Hashes what determines the networks' inputs and outputs.
static uint64_t hash_networks(const ProblemInfo *info) {
    uint64_t hash = 0;
    for (int i = 0; i < info->domain.axis_count; i++) {
        const Axis *axis = &info->domain.axes[i];
        hash = mix(mix(mix_text(hash, axis->name), axis->role), axis->periodic);
    }
    for (int i = 0; i < info->field_count; i++) {
        const Field *field = &info->fields[i];
        hash = mix(mix_text(hash, field->name), field->axes);
        hash = mix_numbers(hash, (double[]){field->low, field->high}, 2);
    }
    for (int i = 0; i < info->unknown_count; i++) {
        const Unknown *unknown = &info->unknowns[i];
        hash = mix_text(hash, unknown->name);
        hash = mix_numbers(hash, (double[]){unknown->low, unknown->high}, 2);
    }
    for (int i = 0; i < info->input_feature_count; i++)
        hash = mix(hash, info->input_feature_axes[i]);
    return hash;
}

uint64_t problem_compute_fingerprint(const Problem *problem) {
    const ProblemInfo *info = &problem->info;
    const Domain *domain = &info->domain;
    Hasher hasher = {.problem = problem};
    hasher.nodes = ARENA_ARRAY(&hasher.arena, uint64_t, graph_size(problem->graph));
    uint64_t hash = mix_text(hash_networks(info), settings_to_text(&hasher.arena, &info->settings));
    for (int i = 0; i < domain->axis_count; i++)
        hash = mix_numbers(hash, (double[]){domain->axes[i].low, domain->axes[i].high}, 2);
    if (domain->shape)
        hash = mix_set(&hasher, hash, &(Set){.kind = SET_SHAPE_BOUNDARY, .shape = domain->shape});
    for (int i = 0; i < info->unknown_count; i++)
        hash = mix_numbers(hash, &info->unknowns[i].guess, 1);
    hash = mix_exprs(&hasher, hash, problem->input_features, info->input_feature_count);
    for (int i = 0; i < info->term_count; i++)
        hash = mix_term(&hasher, hash, &info->terms[i], &problem->terms[i]);
    for (int i = 0; i < info->field_count; i++)
        if (problem->guesses[i])
            hash = mix_exprs(&hasher, mix(hash, (uint64_t)i), &problem->guesses[i], 1);
    arena_free(&hasher.arena);
    return hash;
}

bool solution_is_compatible(const Solution *solution, const ProblemInfo *solved,
                            const ProblemInfo *other) {
    if (solution->patches) { // they have no input features, and any domain can sample them
        ProblemInfo first = *solved, second = *other;
        first.input_feature_count = second.input_feature_count = 0;
        return hash_networks(&first) == hash_networks(&second);
    }
    if (hash_networks(solved) != hash_networks(other))
        return false;
    if (solution->window_count == 1)
        return true;
    const Axis *before = &solved->domain.axes[solution->window_axis];
    const Axis *now = &other->domain.axes[solution->window_axis];
    return before->low == now->low && before->high == now->high;
}
