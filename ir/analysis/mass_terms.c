#include "ir/analysis/mass_terms.h"

static bool is_nonlinear(Arena *arena, Graph *graph, const Expr *residual) {
    if (residual->contains & CONTAINS_THRESHOLD)
        return true;
    ExprList nodes = expr_nodes(arena, &residual, 1, false);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD &&
            expr_sensitivity(graph, residual, nodes.items[i])->contains & CONTAINS_FIELD)
            return true;
    return false;
}

bool problem_needs_pseudo_time(Arena *arena, const Problem *problem) {
    const ProblemInfo *info = &problem->info;
    if (problem->evolution.axis >= 0 || domain_time_axis(&info->domain) >= 0 ||
        info->unknown_count > 0 || problem_has_guess(problem))
        return false;
    for (int i = 0; i < info->term_count; i++)
        if (info->terms[i].table)
            return false;
    for (int i = 0; i < info->term_count; i++)
        for (int k = 0; k < info->terms[i].output_count; k++)
            if (is_nonlinear(arena, problem->graph, problem->terms[i].residuals[k]))
                return true;
    return false;
}

static const Expr *find_principal_derivative(Arena *arena, const Expr *residual) {
    const Expr *principal = nullptr;
    ExprList nodes = expr_nodes(arena, &residual, 1, false);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        Partial partial = node->partial;
        if (node->op == OP_FIELD && partial.order > (principal ? principal->partial.order : 0) &&
            partial.order % 2 == 0 && partial.axes[0] == partial.axes[partial.order - 1])
            principal = node;
    }
    return principal;
}

const Expr **term_find_mass_terms(Arena *arena, const Problem *problem, int term) {
    Graph *graph = problem->graph;
    if (problem->info.terms[term].kind != TERM_PDE)
        return nullptr;
    int count = problem->info.terms[term].output_count;
    const Expr **masses = ARENA_ARRAY(arena, const Expr *, count);
    bool has_mass = false;
    for (int k = 0; k < count; k++) {
        const Expr *residual = problem->terms[term].residuals[k];
        const Expr *principal = find_principal_derivative(arena, residual);
        masses[k] = expr_number(graph, 0);
        if (!principal)
            continue;
        // The symbol of a derivative of order 2 n has the sign (-1)^n.
        const Expr *symbol = expr_scale(graph, principal->partial.order % 4 ? -1 : 1,
                                        expr_sensitivity(graph, residual, principal));
        masses[k] = expr_multiply(graph, expr_call(graph, FUNCTION_SIGN, symbol, nullptr),
                                  problem_field(problem, principal->index));
        has_mass = true;
    }
    return has_mass ? masses : nullptr;
}
