#include "model/inverse/forward_problem.h"

#include "abi/network.h"
#include "geometry/sampler.h"
#include "ir/analysis/evolution.h"
#include "ir/analysis/probe.h"
#include "sema/check.h"

#include <limits.h>
#include <math.h>

// The first guess of an initial value is a mean over this part of the axis.
static constexpr double AVERAGED_FRACTION = 0.03;
static constexpr double MAX_AVERAGED_ROWS = 100;

typedef struct {
    Arena *arena;
    const Problem *problem;
    const Domain *domain;
    Graph *graph;
    Problem *forward;
    Term *terms; // of `forward`
    bool *is_fitted;
    ProblemSplit split;
} Splitter;

bool problem_is_inverse(const Problem *problem) {
    const ProblemInfo *info = &problem->info;
    for (int i = 0; i < info->term_count; i++)
        if (info->terms[i].table && info->terms[i].weight > 0)
            return true;
    return info->unknown_count > 0;
}

static ExprList list_fields(Arena *arena, const Problem *problem, int term) {
    ExprList nodes = expr_nodes(arena, problem->unweighted_terms[term].residuals,
                                problem->info.terms[term].output_count, true);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD)
            nodes.items[count++] = nodes.items[i];
    return (ExprList){nodes.items, count};
}

// No rows unless the term holds at one point.
TermTable problem_get_fitted_rows(Arena *arena, const Problem *problem, int index) {
    const Term *term = &problem->info.terms[index];
    const Domain *domain = &problem->info.domain;
    if (term->table)
        return *term->table;
    const Sampler *sampler = sampler_create(arena, domain, term->set);
    bool is_point = sampler && sampler_dimension(sampler) == 0 && sampler_point_count(sampler) == 1;
    if (!sampler || term->on_interface || problem->unweighted_terms[index].where ||
        (term->free_axes && !is_point))
        return (TermTable){};
    double *point = ARENA_ARRAY(arena, double, domain_point_width(domain));
    sampler_draw_points(sampler, SAMPLE_GRID, (Random){}, 1, point);
    return (TermTable){.count = 1, .rows = point};
}

// Where a condition at one point reads the fields. False if it reads them at several, or at none.
static bool locate_condition(const Splitter *splitter, int term, double *location) {
    TermTable rows = problem_get_fitted_rows(splitter->arena, splitter->problem, term);
    ExprList fields = list_fields(splitter->arena, splitter->problem, term);
    const Probe *probe = probe_create(splitter->arena, splitter->problem);
    Environment environment = probe_environment(probe, rows.rows);
    for (int i = 0; i < fields.count; i++) {
        const Expr *arguments = fields.items[i]->operands[0];
        if (expr_has_symbol(arguments, SYMBOL_DUMMY) || arguments != fields.items[0]->operands[0])
            return false;
        for (int axis = 0; axis < splitter->domain->axis_count; axis++)
            location[axis] = interpret(arguments->operands[axis], &environment);
    }
    return fields.count > 0;
}

// How unlikely the forward problem is to need a condition at one point, or 0 for another term. One
// that patches cannot apply comes first, then one inside the domain or after the start of time.
static int rank_condition(const Splitter *splitter, int index) {
    const Problem *problem = splitter->problem;
    if (problem->info.terms[index].weight == 0 ||
        problem_get_fitted_rows(splitter->arena, problem, index).count == 0)
        return 0;
    double *location = ARENA_ARRAY(splitter->arena, double, splitter->domain->axis_count);
    if (!locate_condition(splitter, index, location))
        return INT_MAX;
    const Axis *axis = &splitter->domain->axes[splitter->domain->axis_count - 1];
    double position = location[splitter->domain->axis_count - 1];
    bool is_inner = position > axis->low && (position < axis->high || axis->role == AXIS_TIME);
    int neighbour_count = 0;
    for (int i = 0; i < problem->info.term_count && splitter->domain->axis_count == 1; i++) {
        double other = NAN;
        if (problem->info.terms[i].weight > 0 &&
            problem_get_fitted_rows(splitter->arena, problem, i).count == 1 &&
            locate_condition(splitter, i, &other) && other == position)
            neighbour_count += problem->info.terms[i].output_count;
    }
    const Expr *residual = problem->unweighted_terms[index].residuals[0];
    return 1 + (is_inner ? 1 << 20 : 0) + 4 * neighbour_count +
           2 * expr_has_symbol(residual, SYMBOL_UNKNOWN) +
           (list_fields(splitter->arena, problem, index).items[0]->partial.order > 0);
}

static bool refuse(Splitter *splitter, const char *reason) {
    splitter->split.refusal = reason;
    return false;
}

static void mark_fitted(Splitter *splitter, int term) {
    splitter->is_fitted[term] = true;
    splitter->terms[term].weight = 0;
}

static bool choose_conditions(Splitter *splitter) {
    const ProblemInfo *info = &splitter->problem->info;
    int *ranks = ARENA_ARRAY(splitter->arena, int, info->term_count), count = 0;
    for (int i = 0; i < info->term_count; i++)
        ranks[i] = rank_condition(splitter, i);
    for (;;) {
        int best = 0;
        for (int i = 0; i < info->term_count; i++)
            best = ranks[i] >= ranks[best] ? i : best;
        if (ranks[best] == 0 || (count >= info->unknown_count && ranks[best] < INT_MAX))
            break;
        mark_fitted(splitter, best);
        count += info->terms[best].output_count;
        ranks[best] = 0;
    }
    return count >= info->unknown_count ||
           refuse(
               splitter,
               "it has no data, and fewer conditions at a point or on an integral than unknowns");
}

// Fields of 0 satisfy all terms but one normalisation.
static bool is_eigenproblem(Splitter *splitter) {
    const Term *normalisation = nullptr;
    const Problem *problem = splitter->problem;
    int count = 0;
    for (int i = 0; i < problem->info.term_count; i++) {
        const Term *term = &problem->info.terms[i];
        ExprList fields = list_fields(splitter->arena, problem, i);
        const Expr **zeros = ARENA_ARRAY(splitter->arena, const Expr *, fields.count);
        const Expr **residuals =
            ARENA_COPY(splitter->arena, const Expr *, problem->unweighted_terms[i].residuals,
                       term->output_count);
        for (int k = 0; k < fields.count; k++)
            zeros[k] = expr_number(splitter->graph, 0);
        expr_replace(splitter->graph, residuals, term->output_count, fields.items, zeros,
                     fields.count);
        problem_fold_params(problem, residuals, term->output_count);
        for (int k = 0; k < term->output_count && term->weight > 0; k++)
            if (!expr_is(residuals[k], 0)) {
                count += problem_get_fitted_rows(splitter->arena, problem, i).count == 0 ? 2 : 1;
                normalisation = term;
            }
    }
    splitter->split.normalisation = count == 1 ? normalisation : nullptr;
    return count <= 1;
}

// The analysis refuses unknowns, which are constants here.
static void analyse_evolution(Splitter *splitter) {
    Problem fixed = *splitter->forward;
    fixed.info.unknown_count = 0;
    splitter->forward->evolution = evolution_analyse(splitter->arena, &fixed);
}

// The mean of `value` over the rows of one component that lie near the earliest.
static double average_first_rows(const Splitter *splitter, const Term *term, int component,
                                 const Expr *value) {
    const TermTable *table = term->table;
    const Axis *axis = &splitter->domain->axes[0];
    const Probe *probe = probe_create(splitter->arena, splitter->problem);
    size_t point_width = (size_t)domain_point_width(splitter->domain),
           width = point_width + (size_t)table->extra_count;
    double earliest = INFINITY, sum = 0, count = 0;
    for (size_t i = 0; i < table->count; i++)
        if (table->measured[i * term->output_count + component])
            earliest = fmin(earliest, table->rows[i * width]);
    for (size_t i = 0; i < table->count && count < MAX_AVERAGED_ROWS; i++) {
        const double *row = table->rows + i * width;
        if (!table->measured[i * term->output_count + component] ||
            row[0] > earliest + AVERAGED_FRACTION * (axis->high - axis->low))
            continue;
        Environment environment = probe_environment(probe, row);
        environment.columns = row + point_width;
        sum += interpret(value, &environment);
        count++;
    }
    return sum / count;
}

// The value that the earliest rows of a table prescribe for a field's derivative, or NaN.
static double find_measured_value(const Splitter *splitter, const Expr *node) {
    const Problem *problem = splitter->problem;
    for (int i = 0; i < problem->info.term_count; i++) {
        const Term *term = &problem->info.terms[i];
        for (int k = 0; k < term->output_count && splitter->is_fitted[i]; k++) {
            const Expr *residual = problem->unweighted_terms[i].residuals[k];
            const Expr *rest =
                expr_substitute(splitter->graph, residual, node, expr_number(splitter->graph, 0));
            if (rest == residual || (rest->contains & (CONTAINS_FIELD | CONTAINS_INTEGRAL)))
                continue;
            const Expr *slope = expr_sensitivity(splitter->graph, residual, node);
            const Expr *value =
                expr_scale(splitter->graph, -1, expr_divide(splitter->graph, rest, slope));
            if (!(slope->contains & CONTAINS_FIELD))
                return average_first_rows(splitter, term, k, value);
        }
    }
    return NAN;
}

static void add_initial_value(Splitter *splitter, int field, Partial partial) {
    Arena *arena = splitter->arena;
    Problem *forward = splitter->forward;
    ProblemInfo *info = &forward->info;
    const Axis *axis = &splitter->domain->axes[0];
    const Expr *node = expr_partial(splitter->graph, problem_field(forward, field), partial);
    Unknown unknown = {.name = info->fields[field].name, .low = -INFINITY, .high = INFINITY};
    for (int k = 0; k < partial.order; k++)
        unknown.name = arena_format(arena, "%s%s%s", unknown.name, k ? "" : "_", axis->name);
    unknown.name = arena_format(arena, "%s(%g)", unknown.name, axis->low);
    if (partial.order == 0) {
        unknown.low = info->fields[field].low;
        unknown.high = info->fields[field].high;
    }
    double guess = find_measured_value(splitter, node);
    if (forward->guesses && forward->guesses[field]) {
        Environment environment =
            probe_environment(probe_create(arena, splitter->problem), (double[]){axis->low, 0});
        guess = interpret(expr_partial(splitter->graph, forward->guesses[field], partial),
                          &environment);
    }
    splitter->split.first_guess[info->unknown_count] =
        guess > unknown.low && guess < unknown.high ? guess
                                                    : bounded_value(0, unknown.low, unknown.high);
    const Expr *residual = expr_subtract(
        splitter->graph, node, expr_symbol(splitter->graph, SYMBOL_UNKNOWN, info->unknown_count));
    ((Unknown *)info->unknowns)[info->unknown_count++] = unknown;
    ((TermExprs *)forward->terms)[info->term_count] =
        (TermExprs){.residuals = ARENA_COPY(arena, const Expr *, &residual, 1)};
    splitter->terms[info->term_count++] =
        (Term){.label = unknown.name,
               .kind = axis->role == AXIS_TIME ? TERM_IC : TERM_BC,
               .output_count = 1,
               .weight = 1,
               .free_axes = 1,
               .set = ARENA_COPY(arena, Set, (&(Set){.kind = SET_SLICE, .value = axis->low}), 1)};
}

// With one coordinate the missing conditions are finitely many, and can be fitted too.
static void add_initial_values(Splitter *splitter) {
    const Problem *problem = splitter->problem;
    const ProblemInfo *info = &problem->info;
    const Evolution *evolution = &splitter->forward->evolution;
    int *orders = ARENA_ARRAY(splitter->arena, int, info->field_count), missing_count = 0;
    unsigned *given =
        ARENA_ARRAY(splitter->arena, unsigned, info->field_count); // a bit for each order
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &splitter->terms[i];
        if (term->weight == 0 || term->on_interface)
            continue;
        const Sampler *sampler = sampler_create(splitter->arena, splitter->domain, term->set);
        if (term->kind != TERM_PDE)
            missing_count -= term->output_count * (sampler && sampler_dimension(sampler) == 0
                                                       ? (int)sampler_point_count(sampler)
                                                       : 1);
        bool is_initial = evolution->axis == 0 &&
                          evolution->start == splitter->domain->axes[0].low &&
                          evolution->at_start[i];
        ExprList fields = list_fields(splitter->arena, problem, i);
        for (const Expr **node = fields.items; node < fields.items + fields.count; node++) {
            if (term->kind == TERM_PDE && (*node)->partial.order > orders[(*node)->index])
                orders[(*node)->index] = (*node)->partial.order;
            given[(*node)->index] |= (unsigned)is_initial << (*node)->partial.order;
        }
    }
    for (int field = 0; field < info->field_count; field++)
        missing_count += orders[field];
    for (Partial partial = {}; partial.order < MAX_DERIVATIVE_ORDER;
         partial = partial_along(partial, 0))
        for (int field = 0; field < info->field_count; field++)
            if (partial.order < orders[field] && !(given[field] >> partial.order & 1U) &&
                missing_count-- > 0)
                add_initial_value(splitter, field, partial);
}

// The patch solver sets a free constant to 0, where the fitted terms would have determined it.
static bool fits_free_constant(const Splitter *splitter) {
    const ProblemInfo *info = &splitter->forward->info;
    for (int field = 0; field < info->field_count; field++) {
        bool is_fitted = false, is_fixed = false;
        for (int i = 0; i < info->term_count; i++) {
            ExprList fields = list_fields(splitter->arena, splitter->forward, i);
            for (int k = 0; k < fields.count; k++)
                if (fields.items[k]->index == field && fields.items[k]->partial.order == 0) {
                    is_fixed |= info->terms[i].weight > 0;
                    is_fitted |= splitter->is_fitted[i];
                }
        }
        if (is_fitted && !is_fixed)
            return true;
    }
    return false;
}

static const bool *find_coefficients(const Splitter *splitter) {
    const Problem *forward = splitter->forward;
    bool *is_coefficient = ARENA_ARRAY(splitter->arena, bool, forward->info.unknown_count);
    for (int i = 0; i < forward->info.term_count; i++) {
        const Term *term = &forward->info.terms[i];
        for (int k = 0; k < term->output_count && term->weight > 0; k++) {
            const Expr *residual = forward->terms[i].residuals[k];
            ExprList nodes = expr_nodes(splitter->arena, &residual, 1, false);
            for (const Expr **node = nodes.items; node < nodes.items + nodes.count; node++)
                if ((*node)->op == OP_SYMBOL && (*node)->symbol == SYMBOL_UNKNOWN &&
                    forward->info.unknowns[(*node)->index].guess != 0)
                    is_coefficient[(*node)->index] |=
                        (expr_derivative(splitter->graph, residual, *node)->contains &
                         CONTAINS_FIELD) != 0;
        }
    }
    return is_coefficient;
}

static bool split_terms(Splitter *splitter) {
    const ProblemInfo *info = &splitter->problem->info;
    int equation_count = 0;
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &info->terms[i];
        equation_count += term->weight > 0 && term->kind == TERM_PDE ? term->output_count : 0;
        if (term->table && term->weight > 0) {
            mark_fitted(splitter, i);
            splitter->split.has_data = true;
        }
    }
    if (equation_count < info->field_count)
        return refuse(splitter, "it has more fields than equations");
    if (!splitter->split.has_data && is_eigenproblem(splitter))
        return refuse(splitter, "its `unknown` is an eigenvalue, but not a simple one of a linear "
                                "problem with one normalising condition");
    if (!splitter->split.has_data && !choose_conditions(splitter))
        return false;
    analyse_evolution(splitter);
    if (splitter->split.has_data && splitter->domain->axis_count == 1 &&
        !splitter->domain->axes[0].periodic) {
        add_initial_values(splitter);
        analyse_evolution(splitter);
    }
    splitter->forward->well_posedness = analyse_well_posedness(splitter->forward);
    if (splitter->forward->well_posedness.is_underdetermined || fits_free_constant(splitter))
        return refuse(splitter, "the fitted terms stand in for missing conditions");
    splitter->split.is_coefficient = find_coefficients(splitter);
    return true;
}

ProblemSplit problem_split(Arena *arena, const Problem *problem) {
    const ProblemInfo *info = &problem->info;
    int spare_count = info->field_count * MAX_DERIVATIVE_ORDER,
        term_capacity = info->term_count + spare_count;
    Splitter splitter = {.arena = arena,
                         .problem = problem,
                         .domain = &info->domain,
                         .graph = problem->graph,
                         .forward = ARENA_COPY(arena, Problem, problem, 1),
                         .terms = ARENA_ARRAY(arena, Term, term_capacity),
                         .is_fitted = ARENA_ARRAY(arena, bool, term_capacity)};
    TermExprs *exprs = ARENA_ARRAY(arena, TermExprs, term_capacity);
    Unknown *unknowns = ARENA_ARRAY(arena, Unknown, info->unknown_count + spare_count);
    splitter.split = (ProblemSplit){
        .is_fitted = splitter.is_fitted,
        .first_guess = ARENA_ARRAY(arena, double, info->unknown_count + spare_count)};
    for (int i = 0; i < info->term_count; i++) {
        splitter.terms[i] = info->terms[i];
        exprs[i] = problem->unweighted_terms[i];
    }
    for (int i = 0; i < info->unknown_count; i++) {
        unknowns[i] = info->unknowns[i];
        splitter.split.first_guess[i] = unknowns[i].guess;
    }
    splitter.forward->info.terms = splitter.terms;
    splitter.forward->info.unknowns = unknowns;
    splitter.forward->terms = splitter.forward->unweighted_terms = exprs;
    splitter.split.forward = split_terms(&splitter) ? splitter.forward : nullptr;
    return splitter.split;
}
