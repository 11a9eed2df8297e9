#include "model/evaluation/batch_evaluator.h"

#include "model/evaluation/field_values.h"
#include "model/integration/integral.h"
#include "runtime/parallel/thread_pool.h"

#include <math.h>
#include <stdlib.h>

// Points in a block. Registers should stay in cache, but a network's kernel has a cost per call.
static constexpr size_t PATCH_BLOCK_SIZE = 128;
static constexpr size_t NETWORK_BLOCK_SIZE = 16384;
static constexpr size_t MAX_REGISTER_VALUES = 1 << 21;
static constexpr size_t MIN_POINTS_PER_TASK = 1024;
static constexpr size_t MAX_TASKS = 128;

struct BatchEvaluator {
    EvaluationContext *context;
    BatchProgram program;
    Integral **integrals; // of the program
    size_t row_stride;
    bool reads_networks; // which only the calling thread may do
    bool has_pointwise_integral;
};

// One call of batch_evaluator_run.
typedef struct {
    BatchSource source;
    const BatchEvaluator *evaluator;
    bool is_nested;
    size_t count;
    const double *rows;
    double *values;
    int task_count;
} BatchJob;

BatchSymbols model_get_constants(Arena *arena, const Problem *problem, const Solution *solution) {
    double *params = ARENA_ARRAY(arena, double, problem->param_count);
    for (int i = 0; i < problem->param_count; i++)
        params[i] = problem->params[i].value;
    double *unknowns = ARENA_ARRAY(arena, double, problem->info.unknown_count);
    for (int i = 0; solution && i < problem->info.unknown_count; i++)
        unknowns[i] = solution_unknown(&problem->info, solution, i);
    return (BatchSymbols){.params = params, .unknowns = unknowns};
}

BatchEvaluator *batch_evaluator_create(EvaluationContext *context, ExprList roots,
                                       ExprList inputs) {
    Arena *arena = &context->arena;
    BatchSymbols symbols = context->constants;
    symbols.inputs = inputs;
    BatchEvaluator *evaluator = ARENA_NEW(arena, BatchEvaluator);
    *evaluator = (BatchEvaluator){.context = context,
                                  .program = batch_program_create(arena, roots, symbols),
                                  .row_stride = (size_t)inputs.count};
    for (int i = 0; context->solution && !context->solution->patches && i < roots.count; i++)
        evaluator->reads_networks |= (roots.items[i]->contains & CONTAINS_FIELD) != 0;
    ExprList integrals = evaluator->program.integrals;
    evaluator->integrals = ARENA_ARRAY(arena, Integral *, integrals.count);
    for (int i = 0; i < integrals.count; i++) {
        evaluator->integrals[i] = integral_create(context, integrals.items[i], inputs);
        evaluator->has_pointwise_integral |= !integral_is_constant(evaluator->integrals[i]);
    }
    return evaluator;
}

static void read_fields(BatchSource *source, const FieldGroup *group, const PointBlock *block) {
    EvaluationContext *context = ((const BatchJob *)source)->evaluator->context;
    const Solution *solution = context->solution;
    if (solution->family)
        fields_read_family(&context->model->problem->info, solution->family, group, block);
    else if (solution->patches)
        fields_read_patches(&context->model->problem->info, solution->patches, group, block);
    else if (!context->failed)
        context->failed =
            !fields_read_networks(context->model, solution, group, block, context->diagnostics);
}

static void integrate(BatchSource *source, int index, const PointBlock *block, double *values) {
    const BatchJob *job = (const BatchJob *)source;
    integral_evaluate(job->evaluator->integrals[index], job->is_nested, block->count, block->rows,
                      values);
}

static void run_task(void *argument, int task_index, [[maybe_unused]] int thread_index) {
    BatchJob *job = argument;
    const BatchEvaluator *evaluator = job->evaluator;
    const BatchProgram *program = &evaluator->program;
    Range range = range_partition(job->count, 1, task_index, job->task_count);
    size_t register_count = (size_t)program->register_count;
    size_t capacity =
        size_min(evaluator->reads_networks ? NETWORK_BLOCK_SIZE : PATCH_BLOCK_SIZE,
                 size_min(range.end - range.begin, MAX_REGISTER_VALUES / register_count)) +
        1;
    PointBlock block = {.registers = calloc(capacity * register_count, sizeof(double)),
                        .capacity = capacity,
                        .row_stride = evaluator->row_stride};
    if (!block.registers)
        abort();
    for (size_t first = range.begin; first < range.end; first += capacity) {
        block.count = size_min(capacity, range.end - first);
        block.rows = job->rows + first * block.row_stride;
        batch_program_run(program, &job->source, &block,
                          job->values + first * (size_t)program->root_count);
    }
    free(block.registers);
}

void batch_evaluator_run(const BatchEvaluator *evaluator, bool is_nested, size_t count,
                         const double *rows, double *values) {
    if (count == 0)
        return;
    BatchJob job = {{read_fields, integrate}, evaluator, is_nested, count, rows, nullptr, 1};
    job.values = values;
    size_t task_count =
        size_min(count / (evaluator->has_pointwise_integral ? 4 : MIN_POINTS_PER_TASK), MAX_TASKS);
    ThreadPool *pool = task_count > 1 && !is_nested && !evaluator->reads_networks
                           ? thread_pool_create(evaluator->context->model->threads, nullptr)
                           : nullptr;
    if (!pool) {
        run_task(&job, 0, 0);
        return;
    }
    job.is_nested = true;
    job.task_count = (int)task_count;
    thread_pool_run_tasks(pool, job.task_count, run_task, &job);
    thread_pool_destroy(pool);
}

bool batch_evaluate_points(EvaluationContext *context, const Expr *const *exprs, int expr_count,
                           size_t count, const double *points, double *values) {
    return batch_evaluate_table(context, exprs, expr_count,
                                &(TermTable){.count = count, .rows = points}, values);
}

bool batch_evaluate_table(EvaluationContext *context, const Expr *const *exprs, int expr_count,
                          const TermTable *table, double *values) {
    const Problem *problem = context->model->problem;
    const Domain *domain = &problem->info.domain;
    Arena *arena = &context->arena;
    context->constants = model_get_constants(arena, problem, context->solution);
    ExprList roots = {ARENA_COPY(arena, const Expr *, exprs, expr_count), expr_count}, inputs = {0};
    fields_apply_bounds(problem, context->solution, roots);
    for (int i = 0; i < domain_point_width(domain); i++)
        ARENA_PUSH(arena, const Expr *, inputs.items, inputs.count) =
            i < domain->axis_count
                ? expr_symbol(problem->graph, SYMBOL_COORDINATE, i)
                : expr_symbol(problem->graph, SYMBOL_NORMAL, i - domain->axis_count);
    for (int i = 0; i < table->extra_count; i++)
        ARENA_PUSH(arena, const Expr *, inputs.items, inputs.count) =
            expr_symbol(problem->graph, SYMBOL_COLUMN, i);
    const char *error = graph_get_error(problem->graph);
    if (error)
        context->failed = !report_error(context->diagnostics, (Span){0}, "%s", error);
    else
        batch_evaluator_run(batch_evaluator_create(context, roots, inputs), false, table->count,
                            table->rows, values);
    for (int i = 0; i < context->integral_count; i++) {
        context->max_integral_error =
            fmax(context->max_integral_error, integral_get_relative_error(context->integrals[i]));
        const double *location = integral_get_location(context->integrals[i]);
        context->extremum_count += location != nullptr;
        if (location)
            memcpy(context->location, location, sizeof context->location);
        if (!context->is_preview)
            integral_report_accuracy(context->integrals[i], context->diagnostics);
    }
    graph_clear_error(problem->graph);
    arena_free(arena);
    return !context->failed;
}
