#include "model/non_finite.h"

#include "abi/point_format.h"
#include "ir/interpret.h"
#include "ir/print.h"
#include "model/evaluation/batch_evaluator.h"

#include <math.h>
#include <string.h>

// Gives the interpreter the fields of the solver's last iterate.
typedef struct {
    FieldReader base;
    Model *model;
    const Solution *solution;
    Diagnostics *diagnostics;
} PointReader;

static double read_field(FieldReader *base, int field, Partial partial, int side,
                         const double *arguments, int argument_count) {
    const PointReader *reader = (const PointReader *)base;
    const Problem *problem = reader->model->problem;
    const Expr *own = problem_field(problem, field)->operands[0];
    const Expr *node =
        expr_field(problem->graph, field, partial,
                   expr_field_arguments(problem->graph, own->operands, own->count, side));
    double point[2 * MAX_AXES] = {0}, value = NAN;
    memcpy(point, arguments, (size_t)argument_count * sizeof(double));
    EvaluationContext context = {
        .model = reader->model, .solution = reader->solution, .diagnostics = reader->diagnostics};
    batch_evaluate_points(&context, &node, 1, 1, point, &value);
    return value;
}

static const Expr *find_non_finite_node(const TermExprs *exprs, int output_count,
                                        const Environment *environment) {
    const Expr *fault =
        exprs->weight ? interpret_find_non_finite(exprs->weight, environment) : nullptr;
    for (int i = 0; !fault && i < output_count; i++)
        fault = interpret_find_non_finite(exprs->residuals[i], environment);
    return fault;
}

static void report_at_point(Arena *arena, PointReader *reader, int index, const double *point) {
    const Problem *problem = reader->model->problem;
    const Domain *domain = &problem->info.domain;
    const Term *term = &problem->info.terms[index];
    BatchSymbols symbols = model_get_constants(arena, problem, reader->solution);
    Environment environment = {.params = symbols.params,
                               .unknowns = symbols.unknowns,
                               .fields = &reader->base,
                               .domain = domain};
    environment.coordinates = point;
    environment.normal = point + domain->axis_count;
    environment.columns = point + domain_point_width(domain);
    if (!reader->solution)
        environment.fields = nullptr;
    const Expr *fault =
        find_non_finite_node(&problem->terms[index], term->output_count, &environment);
    const char *where = domain_format_point(arena, domain, point, ~(AxisMask)0);
    if (!fault) {
        report_error(reader->diagnostics, term->span,
                     "term `%s` overflows, or has no finite derivative, at %s", term->label, where);
    } else if (fault->op == OP_FIELD || fault->op == OP_SYMBOL) {
        report_error(reader->diagnostics, term->span,
                     "training diverged: in term `%s`, `%s` is not finite at %s", term->label,
                     print_expr(arena, problem, fault), where);
    } else {
        double value = interpret(fault, &environment);
        report_error(reader->diagnostics, fault->span.source ? fault->span : term->span,
                     "in term `%s`, `%.200s` is %s at %s", term->label,
                     print_expr(arena, problem, fault), isnan(value) ? "NaN" : "infinite", where);
        if (fault->contains & CONTAINS_FIELD)
            report_note(reader->diagnostics, (Span){0},
                        "a field takes any value during training, unless it has bounds, as in "
                        "`field u in [0, inf]`");
    }
}

void model_report_non_finite(Model *model, const SolveResult *result, Diagnostics *diagnostics) {
    if (!result->fault.point) {
        report_error(diagnostics, (Span){0},
                     "training diverged: the loss is not finite at step %ld", result->steps);
        return;
    }
    Arena arena = {0};
    PointReader reader = {{read_field}, model, result->last.solution, diagnostics};
    report_at_point(&arena, &reader, result->fault.term, result->fault.point);
    arena_free(&arena);
}
