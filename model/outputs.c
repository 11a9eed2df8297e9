#include "model/outputs.h"

#include "model/evaluation/batch_evaluator.h"
#include "model/output_error.h"
#include "runtime/objective/policy_parameters.h"

#include <math.h>

static constexpr double MIN_QUADRATURE_ERROR = 1e-14;

// The difference between two degrees can vanish by chance, so this part of the first-order bound is
// added to it, and the bound of this rounding error.
static constexpr double INTEGRAL_BOUND_FRACTION = 1e-3;
static constexpr double POINT_BOUND_FRACTION = 0.05;
static constexpr double ROUNDING_ERROR = 1e-15;

// An output within this many errors of 0 has no size of its own.
static constexpr double MIN_SIGNIFICANCE = 10;

// The first-order bound at a relative error of 1 is about this many times an output's natural size.
static constexpr double BOUND_MARGIN = 30;

static double evaluate_output(EvaluationContext *context, const Expr *expr) {
    const double origin[2 * MAX_AXES] = {};
    double value = NAN;
    return batch_evaluate_points(context, &expr, 1, 1, origin, &value) ? value : NAN;
}

// Without messages, since they would repeat those of the output's own value.
static double evaluate_quietly(Model *model, const Solution *solution, const Expr *expr,
                               bool is_preview) {
    Diagnostics ignored = {};
    double value = evaluate_output(&(EvaluationContext){.model = model,
                                                        .solution = solution,
                                                        .diagnostics = &ignored,
                                                        .is_preview = is_preview},
                                   expr);
    diagnostics_free(&ignored);
    return value;
}

static double evaluate_bound(Model *model, const Expr *expr, double field_error,
                             double quadrature_error) {
    Diagnostics ignored = {};
    const Expr *bound =
        output_build_error_bound(model, expr, field_error, quadrature_error, &ignored);
    diagnostics_free(&ignored);
    return evaluate_quietly(model, model->run.solution, bound, true);
}

// The expression with the unknowns changed by one noise mode.
static const Expr *shift_unknowns(const Model *model, const Expr *expr, int mode) {
    const ErrorModes *modes = &model->run.error_modes;
    Graph *graph = model->problem->graph;
    int count = model->problem->info.unknown_count;
    Arena scratch = {};
    const Expr **symbols = ARENA_ARRAY(&scratch, const Expr *, 2 * count);
    for (int j = 0; j < count; j++) {
        symbols[j] = expr_symbol(graph, SYMBOL_UNKNOWN, j);
        symbols[count + j] = expr_add(
            graph, symbols[j],
            expr_number(graph, modes->unknown_changes[j * modes->noise_mode_count + mode]));
    }
    expr_replace(graph, &expr, 1, symbols, symbols + count, count);
    arena_free(&scratch);
    return expr;
}

// The standard error. Without the modes of the fields, only that through the unknowns.
static double measure_noise(Model *model, const Expr *expr, double value) {
    const ErrorModes *modes = &model->run.error_modes;
    double noise = 0;
    for (int k = 0; k < modes->noise_mode_count; k++)
        if (modes->noise_modes)
            noise = hypot(noise,
                          (evaluate_quietly(model, &modes->noise_modes[k], expr, false) - value) /
                              modes->noise_mode_scale);
        else if (expr_has_symbol(expr, SYMBOL_UNKNOWN))
            noise = hypot(noise, evaluate_quietly(model, model->run.solution,
                                                  shift_unknowns(model, expr, k), false) -
                                     value);
    return noise;
}

// NaN without a solution at a lower degree.
static double measure_discretisation_error(Model *model, const Expr *expr, double value) {
    const ErrorModes *modes = &model->run.error_modes;
    return modes->lower_degree
               ? fmax(modes->error_ratio, 1) *
                     fabs(evaluate_quietly(model, modes->lower_degree, expr, false) - value)
               : NAN;
}

static double get_relative_error(Model *model, const Expr *expr, double value, double error) {
    if (!isfinite(error) || error == 0)
        return 0;
    if (fabs(value) > MIN_SIGNIFICANCE * error)
        return error / fabs(value);
    return error / fmax(fabs(value), evaluate_bound(model, expr, 1, 0) / BOUND_MARGIN);
}

// The relative error of the fields whose bound is added to the difference between two degrees.
static double get_error_floor(const Model *model, const Expr *expr) {
    bool is_integral =
        (expr->contains & (CONTAINS_INTEGRAL | CONTAINS_EXTREMUM)) == CONTAINS_INTEGRAL;
    return (is_integral ? INTEGRAL_BOUND_FRACTION : POINT_BOUND_FRACTION) *
               model->run.summary.estimated_error +
           ROUNDING_ERROR;
}

static bool reads_solution(const Expr *expr) {
    return expr->contains & (CONTAINS_FIELD | 1U << SYMBOL_UNKNOWN);
}

static OutputValue compute_output(Model *model, const Expr *expr, Diagnostics *diagnostics) {
    const Summary *summary = &model->run.summary;
    EvaluationContext context = {
        .model = model, .solution = model->run.solution, .diagnostics = diagnostics};
    OutputValue output = {.value = evaluate_output(&context, expr), .error = NAN};
    if (context.extremum_count == 1 && !context.failed)
        output.location = ARENA_COPY(&model->run.arena, double, context.location,
                                     model->problem->info.domain.space_count);
    if (!isfinite(output.value) || isinf(context.max_integral_error) ||
        (reads_solution(expr) && isnan(summary->estimated_error)))
        return output;
    double difference = reads_solution(expr) && summary->status == SOLVE_CONVERGED
                            ? measure_discretisation_error(model, expr, output.value)
                            : NAN;
    double field_error =
        isfinite(difference) ? get_error_floor(model, expr) : summary->estimated_error;
    output.error = hypot(evaluate_bound(model, expr, field_error,
                                        fmax(context.max_integral_error, MIN_QUADRATURE_ERROR)) +
                             (isfinite(difference) ? difference : 0),
                         measure_noise(model, expr, output.value));
    output.relative_change = get_relative_error(model, expr, output.value, difference);
    return output;
}

void model_compute_outputs(Model *model, Diagnostics *diagnostics) {
    if (!model_is_solved(model) || model->run.summary.status == SOLVE_INTERRUPTED)
        return;
    Arena *arena = &model->run.arena;
    OutputValue *values = nullptr;
    int count = 0;
    for (int i = 0; i < model->problem->output_count; i++) {
        const NamedOutput *output = &model->problem->outputs[i];
        for (int k = 0; !output_has_coordinates(output) && k < output->value.count; k++) {
            OutputValue value = compute_output(model, output->value.items[k], diagnostics);
            value.name =
                arena_format(arena, "%s", component_name(arena, output->name, output->value, k));
            ARENA_PUSH(arena, OutputValue, values, count) = value;
        }
    }
    model->run.summary.outputs = values;
    model->run.summary.output_count = count;
}

void model_check_outputs(Model *model, Diagnostics *diagnostics) {
    Summary *summary = &model->run.summary;
    double tolerance = real_or(model->problem->info.settings.solve.tolerance, 0);
    tolerance = tolerance > 0 ? tolerance : DEFAULT_POLICY.converged_tolerance;
    for (const OutputValue *output = summary->outputs;
         output && output < summary->outputs + summary->output_count; output++) {
        if (!(output->relative_change > tolerance))
            continue;
        report_warning(diagnostics, (Span){},
                       "estimated relative error %.1e of output '%s' exceeds tolerance %.1e; it "
                       "may read a derivative at a singular point",
                       output->relative_change, output->name, tolerance);
        summary->status = SOLVE_NOT_CONVERGED;
        summary->stopped = "the error of an output exceeds the tolerance";
    }
}

typedef struct {
    OutputMonitor base;
    const Problem *problem;
    int thread_count;
} ProblemOutputs;

static double measure_outputs(const OutputMonitor *monitor, const Solution *solution,
                              ErrorModes modes, double field_error) {
    const ProblemOutputs *outputs = (const ProblemOutputs *)monitor;
    Problem problem = *outputs->problem;
    Model model = {.problem = &problem,
                   .threads = outputs->thread_count,
                   .run = {.solution = solution,
                           .error_modes = modes,
                           .summary.estimated_error = field_error}};
    double largest = 0;
    for (const NamedOutput *output = problem.outputs;
         output < problem.outputs + problem.output_count; output++)
        for (int k = 0; !output_has_coordinates(output) && k < output->value.count; k++) {
            const Expr *expr = output->value.items[k];
            double value = expr->contains & CONTAINS_FIELD
                               ? evaluate_quietly(&model, solution, expr, false)
                               : NAN;
            if (!isfinite(value))
                continue;
            double error = measure_discretisation_error(&model, expr, value) +
                           evaluate_bound(&model, expr, get_error_floor(&model, expr), 0);
            largest = fmax(largest, get_relative_error(&model, expr, value, error));
        }
    return largest;
}

const OutputMonitor *output_monitor_create(Arena *arena, const Problem *problem, int thread_count) {
    ProblemOutputs *outputs = ARENA_NEW(arena, ProblemOutputs);
    *outputs = (ProblemOutputs){{measure_outputs}, problem, thread_count};
    return problem->output_count > 0 ? &outputs->base : nullptr;
}
