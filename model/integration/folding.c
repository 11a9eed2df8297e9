#include "model/integration/folding.h"

#include "model/evaluation/evaluate.h"

#include <math.h>

typedef struct {
    Arena *arena;
    Model *model;
    Diagnostics *diagnostics;
    ExprList integrals, values;
} IntegralFolding;

static bool binds_dummy(const Domain *domain, const Expr *node, int dummy) {
    return node->op == OP_INTEGRAL && dummy >= node->index &&
           dummy < node->index + (node->set ? domain_point_width(domain) : 1);
}

static bool is_constant_integral(const Domain *domain, const Expr *expr) {
    const uint32_t allowed =
        1U << SYMBOL_PARAM | 1U << SYMBOL_DUMMY | CONTAINS_INTEGRAL | CONTAINS_SWITCH;
    if (expr->op != OP_INTEGRAL || (expr->contains & ~allowed))
        return false;
    Arena arena = {0};
    ExprList nodes = expr_nodes(&arena, &expr, 1, true);
    bool is_closed = true;
    for (int i = 0; is_closed && i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        is_closed = node->op != OP_SYMBOL || node->symbol != SYMBOL_DUMMY;
        for (int k = i + 1; !is_closed && k < nodes.count; k++)
            is_closed = binds_dummy(domain, nodes.items[k], node->index);
    }
    arena_free(&arena);
    return is_closed;
}

static void add_integral(IntegralFolding *folding, const Expr *integral) {
    for (int i = 0; i < folding->integrals.count; i++)
        if (folding->integrals.items[i] == integral)
            return;
    double origin[2 * MAX_AXES] = {0}, value = NAN;
    if (!model_evaluate(folding->model, &integral, 1, 1, origin, &value, folding->diagnostics) ||
        !isfinite(value))
        return;
    ARENA_PUSH(folding->arena, const Expr *, folding->integrals.items, folding->integrals.count) =
        integral;
    ARENA_PUSH(folding->arena, const Expr *, folding->values.items, folding->values.count) =
        expr_number(folding->model->problem->graph, value);
}

static void fold_roots(IntegralFolding *folding, const Expr **roots, int count) {
    const Problem *problem = folding->model->problem;
    bool has_integral = false;
    for (int i = 0; i < count; i++)
        has_integral |= roots[i] && (roots[i]->contains & CONTAINS_INTEGRAL);
    if (!has_integral)
        return;
    ExprList nodes = expr_nodes(folding->arena, roots, count, true);
    for (int i = 0; i < nodes.count; i++)
        if (is_constant_integral(&problem->info.domain, nodes.items[i]))
            add_integral(folding, nodes.items[i]);
    expr_replace(problem->graph, roots, count, folding->integrals.items, folding->values.items,
                 folding->integrals.count);
}

static const TermExprs *fold_terms(IntegralFolding *folding, const TermExprs *original) {
    const ProblemInfo *info = &folding->model->problem->info;
    TermExprs *terms = ARENA_COPY(folding->arena, TermExprs, original, info->term_count);
    for (int i = 0; i < info->term_count; i++) {
        int count = info->terms[i].output_count;
        const Expr **residuals =
            ARENA_COPY(folding->arena, const Expr *, terms[i].residuals, count);
        fold_roots(folding, residuals, count);
        fold_roots(folding, &terms[i].where, 1);
        fold_roots(folding, &terms[i].weight, 1);
        terms[i].residuals = residuals;
    }
    return terms;
}

Problem *model_fold_constant_integrals(Arena *arena, Model *model, Diagnostics *diagnostics) {
    IntegralFolding folding = {.arena = arena, .model = model, .diagnostics = diagnostics};
    Problem *folded = ARENA_COPY(arena, Problem, model->problem, 1);
    folded->terms = fold_terms(&folding, folded->terms);
    folded->unweighted_terms = fold_terms(&folding, folded->unweighted_terms);
    return folded;
}
