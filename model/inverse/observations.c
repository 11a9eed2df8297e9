#include "model/inverse/observations.h"

#include "model/evaluation/batch_evaluator.h"

#include <math.h>

// Adaptive integrals take their tolerance from the model's estimate.
static constexpr double ASSUMED_ERROR = 1e-10;

// The origin of a row: the index of its value among those of its term, and the root of its weight.
typedef struct {
    size_t index;
    double factor;
} RowSource;

typedef struct {
    Observations base;
    Model *model;      // of the forward problem
    TermTable *tables; // by term
    RowSource *rows;
    ObservationGroup *groups;
    const Expr **class_keys; // by noise class
    int class_count;
} TermObservations;

// Returns a row of `count` values for each row of the term; NaN after an error.
static double *evaluate_rows(Arena *arena, const TermObservations *observations,
                             const Solution *solution, int term, const Expr *const *exprs,
                             int count) {
    const TermTable *table = &observations->tables[term];
    double *values = ARENA_ARRAY(arena, double, table->count *(size_t)count);
    Diagnostics ignored = {};
    EvaluationContext context = {
        .model = observations->model, .solution = solution, .diagnostics = &ignored};
    if (!batch_evaluate_table(&context, exprs, count, table, values))
        for (size_t i = 0; i < table->count * (size_t)count; i++)
            values[i] = NAN;
    diagnostics_free(&ignored);
    return values;
}

static void evaluate_residuals(const Observations *base, const Solution *solution,
                               double *residuals) {
    const TermObservations *observations = (const TermObservations *)base;
    const Problem *problem = observations->model->problem;
    Arena scratch = {};
    const double *values = nullptr;
    for (const ObservationGroup *group = base->groups; group < base->groups + base->group_count;
         group++) {
        if (!values || group->term != group[-1].term)
            values = evaluate_rows(&scratch, observations, solution, group->term,
                                   problem->terms[group->term].residuals,
                                   problem->info.terms[group->term].output_count);
        for (size_t i = group->first_row; i < group->first_row + group->row_count; i++)
            residuals[i] = observations->rows[i].factor * values[observations->rows[i].index];
    }
    arena_free(&scratch);
}

static const Expr *replace_fields(Arena *arena, Graph *graph, const Expr *residual, double value) {
    ExprList nodes = expr_nodes(arena, &residual, 1, true);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD)
            residual = expr_substitute(graph, residual, nodes.items[i], expr_number(graph, value));
    return residual;
}

// The weighted standard deviation of the residual of constant fields, or else its size.
static double measure_variation(const TermObservations *observations, const ObservationGroup *group,
                                const Expr *residual, const double *guesses) {
    const Problem *problem = observations->model->problem;
    const RowSource *rows = observations->rows + group->first_row;
    size_t width = (size_t)problem->info.terms[group->term].output_count;
    Arena scratch = {};
    double variation = NAN;
    for (int constant = 0; constant < 2 && !(isfinite(variation) && variation > 0); constant++) {
        const Expr *data = replace_fields(&scratch, problem->graph, residual, constant);
        const double *values = evaluate_rows(
            &scratch, observations, &(Solution){.patches = &(PatchSolution){}, .unknowns = guesses},
            group->term, &data, 1);
        double total = 0, mean = 0, square = 0;
        for (size_t i = 0; i < group->row_count; i++) {
            double weight = rows[i].factor * rows[i].factor,
                   offset = values[rows[i].index / width] - mean;
            total += weight; // West's update
            mean += weight / total * offset;
            square += weight * (1 - weight / total) * offset * offset;
        }
        variation = sqrt((square > 1e-20 * total * mean * mean ? square : total * mean * mean) /
                         (double)group->row_count);
    }
    arena_free(&scratch);
    return isfinite(variation) && variation > 0 ? variation : 1;
}

// Measurements of the same quantities share their noise, and so do all that the user has weighted.
static int find_noise_class(Arena *arena, TermObservations *observations, const Expr *residual,
                            bool is_weighted) {
    const Problem *problem = observations->model->problem;
    const Expr *key = expr_number(problem->graph, 0);
    ExprList nodes = expr_nodes(arena, &residual, 1, false);
    for (int i = 0; i < nodes.count && !is_weighted; i++)
        if (nodes.items[i]->op == OP_FIELD || nodes.items[i]->op == OP_INTEGRAL)
            key = expr_add(problem->graph, key, nodes.items[i]);
    for (int i = 0; i < observations->class_count; i++)
        if (observations->class_keys[i] == key)
            return i;
    ARENA_PUSH(arena, const Expr *, observations->class_keys, observations->class_count) = key;
    return observations->class_count - 1;
}

static void add_term(Arena *arena, TermObservations *observations, int index,
                     const double *guesses) {
    Observations *base = &observations->base;
    const Problem *problem = observations->model->problem;
    const TermExprs *exprs = &problem->terms[index];
    const TermTable *table = &observations->tables[index];
    const Domain *domain = &problem->info.domain;
    size_t width = (size_t)problem->info.terms[index].output_count,
           axis_count = (size_t)domain->axis_count;
    const double *weights =
        exprs->weight ? evaluate_rows(arena, observations, nullptr, index, &exprs->weight, 1)
                      : nullptr;
    for (size_t k = 0; k < width; k++) {
        double *points = ARENA_ARRAY(arena, double, table->count *axis_count);
        ObservationGroup group = {.term = index, .first_row = base->row_count, .points = points};
        for (size_t i = 0; i < table->count; i++) {
            if ((weights && weights[i] == 0) ||
                (table->measured && !table->measured[i * width + k]))
                continue;
            memcpy(points + group.row_count++ * axis_count,
                   table->rows + i * (size_t)(domain_point_width(domain) + table->extra_count),
                   axis_count * sizeof *points);
            ARENA_PUSH(arena, RowSource, observations->rows, base->row_count) =
                (RowSource){i * width + k, weights ? sqrt(weights[i]) : 1};
        }
        if (group.row_count == 0)
            continue;
        group.noise_class =
            find_noise_class(arena, observations, exprs->residuals[k], weights != nullptr);
        group.variation = base->are_conditions ? 1
                                               : measure_variation(observations, &group,
                                                                   exprs->residuals[k], guesses);
        ARENA_PUSH(arena, ObservationGroup, observations->groups, base->group_count) = group;
    }
}

const Observations *observations_create(Arena *arena, const ProblemSplit *split, int thread_count) {
    const ProblemInfo *info = &split->forward->info;
    TermObservations *observations = ARENA_NEW(arena, TermObservations);
    *observations = (TermObservations){
        .base = {.evaluate = evaluate_residuals, .are_conditions = !split->has_data},
        .model = ARENA_NEW(arena, Model),
        .tables = ARENA_ARRAY(arena, TermTable, info->term_count)};
    *observations->model = (Model){.problem = ARENA_COPY(arena, Problem, split->forward, 1),
                                   .threads = thread_count,
                                   .run.summary.estimated_error = ASSUMED_ERROR};
    for (int i = 0; i < info->term_count; i++) {
        if (!split->is_fitted[i])
            continue;
        observations->tables[i] = problem_get_fitted_rows(arena, split->forward, i);
        add_term(arena, observations, i, split->first_guess);
    }
    observations->base.groups = observations->groups;
    return &observations->base;
}
