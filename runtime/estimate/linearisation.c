#include "runtime/estimate/linearisation.h"

#include "runtime/evaluator/jacobian_scan.h"
#include "runtime/linalg/dense_solver.h"
#include "runtime/objective/device.h"

#include <cblas.h>
#include <string.h>

// Relative to the trace.
static constexpr double ONE_PASS_DAMPING = 1e-16;
static constexpr double TWO_PASS_DAMPING = 1e-26;

static constexpr int MAX_DAMPING_ATTEMPTS = 8;

size_t linearisation_count_columns(const Objective *objective) {
    const SolveContext *context = objective->context;
    size_t count = evaluator_get_parameter_count(objective->evaluator);

    bool is_affordable =
        !objective->restricts_analysis &&
        policy_is_primal_affordable(context->policy,
                                    device_get_linear_solver_ops(objective->evaluator), count);
    return is_affordable ? count : size_min(count, context->policy->max_analysis_columns);
}

static void select_columns(Linearisation *linearisation, bool fixes_shapes) {
    const Unknown *unknowns = linearisation->objective->context->info->unknowns;
    const Layout *layout = linearisation->objective->evaluator->layout;
    size_t count = layout->trained_count;
    size_t target_count = linearisation_count_columns(linearisation->objective);
    bool *is_selected = ARENA_ARRAY(&linearisation->arena, bool, count);
    for (size_t i = layout->first_unknown; i < count; i++)
        is_selected[i] = true;
    for (int n = 0; n < layout->network_count; n++) {
        Layer last = layout->networks[n].layers[layout->architecture.depth];
        size_t first =
            layer_size(last) <= target_count / 2 ? 0 : layer_size(last) - (size_t)last.outputs;
        for (size_t i = first; i < layer_size(last); i++)
            is_selected[last.offset + i] = true;
    }
    size_t *columns = ARENA_ARRAY(&linearisation->arena, size_t, count);
    double fraction = (double)target_count / (double)count;
    Random random = {};
    for (size_t i = 0; i < count; i++) {
        is_selected[i] |= random_uniform(&random) < fraction;
        if (is_selected[i] && !(fixes_shapes && i >= layout->first_unknown &&
                                unknowns[i - layout->first_unknown].degree > 0))
            columns[linearisation->column_count++] = i;
    }
    linearisation->columns = columns;
    if (target_count < count)
        linearisation->objective->evaluator->column_mask = is_selected;
}

static void add_column_squares(void *context, JacobianBlock block) {
    const Linearisation *linearisation = context;
    for (int b = 0; b < linearisation->batches->count; b++) {
        const Batch *batch = &linearisation->batches->items[b];
        size_t begin = size_max(batch->first_row, block.rows.begin);
        size_t end = size_min(batch->first_row + batch_get_row_count(batch), block.rows.end);
        for (size_t i = 0; begin < end && i < linearisation->column_count; i++) {
            size_t parameter = linearisation->columns[i];
            const double *column =
                block.values + parameter * block.stride + (begin - block.rows.begin);
            double square = cblas_ddot((int)(end - begin), column, 1, column, 1);
            linearisation->column_norms[parameter] += square;
            linearisation->distributed_column_norms[parameter] += batch->count > 1 ? square : 0;
        }
    }
}

static bool compute_column_norms(Linearisation *linearisation) {
    ResidualEvaluator *evaluator = linearisation->objective->evaluator;
    size_t count = evaluator_get_parameter_count(evaluator);
    double *norms = ARENA_ARRAY(&linearisation->arena, double, 2 * count);
    linearisation->column_norms = norms;
    linearisation->distributed_column_norms = norms + count;
    JacobianBuffer buffer = {};
    bool is_scanned = jacobian_scan(evaluator, linearisation->batches, linearisation->row_scales, 0,
                                    &buffer, add_column_squares, linearisation);
    jacobian_buffer_free(&buffer);
    thread_pool_sum_over_ranks(evaluator->thread_pool, norms, 2 * count);
    for (size_t i = 0; i < 2 * count; i++)
        norms[i] = sqrt(norms[i]);
    return is_scanned;
}

static bool assemble_and_factor(Linearisation *linearisation, Objective *objective,
                                const BatchList *batches, bool is_two_pass, bool fixes_shapes) {
    ResidualEvaluator *evaluator = objective->evaluator;
    *linearisation = (Linearisation){.objective = objective, .batches = batches};
    Arena *arena = &linearisation->arena;
    linearisation->residuals = objective_compute_residuals(objective, batches, arena);
    linearisation->row_scales = ARENA_ARRAY(arena, double, batches->row_count);
    objective_compute_row_scales(objective, batches, linearisation->residuals,
                                 linearisation->row_scales);
    select_columns(linearisation, fixes_shapes);
    bool is_restricted = linearisation->column_count < evaluator_get_parameter_count(evaluator);
    LinearSolver *solver =
        (is_restricted ? &DENSE_SOLVER_OPS : device_get_linear_solver_ops(evaluator))
            ->create(evaluator);
    linearisation->solver = solver;
    LinearSystem system = {.batches = batches,
                           .row_scales = linearisation->row_scales,
                           .is_primal_required = true,
                           .is_two_pass = is_two_pass,
                           .columns = is_restricted ? linearisation->columns : nullptr,
                           .column_count = linearisation->column_count};
    if (!solver || context_is_cancelled(objective->context) ||
        !linear_solver_assemble(solver, &system) || !compute_column_norms(linearisation))
        return false;
    double damping = (solver->is_two_pass ? TWO_PASS_DAMPING : ONE_PASS_DAMPING) * solver->trace;
    for (int attempt = 0; isfinite(damping) && attempt < MAX_DAMPING_ATTEMPTS; attempt++) {
        linearisation->damping = damping * pow(10, attempt);
        if (linear_solver_factor(solver, linearisation->damping))
            return true;
    }
    return false;
}

bool linearisation_open(Linearisation *linearisation, Objective *objective,
                        const BatchList *batches, bool is_two_pass) {
    return assemble_and_factor(linearisation, objective, batches, is_two_pass, false);
}

bool linearisation_open_with_fixed_shapes(Linearisation *linearisation, Objective *objective,
                                          const BatchList *batches) {
    return assemble_and_factor(linearisation, objective, batches, false, true);
}

void linearisation_close(Linearisation *linearisation) {
    if (linearisation->objective)
        linearisation->objective->evaluator->column_mask = nullptr;
    linear_solver_destroy(linearisation->solver);
    arena_free(&linearisation->arena);
}

double linearisation_apply(const Linearisation *linearisation, const double *direction,
                           double *product) {
    size_t count = linearisation->batches->row_count;
    evaluator_apply_jacobian(linearisation->objective->evaluator, linearisation->batches, direction,
                             product);
    for (size_t i = 0; i < count; i++)
        product[i] *= linearisation->row_scales[i];
    return cblas_dnrm2((int)count, product, 1);
}

void linearisation_solve(const Linearisation *linearisation, const double *scaled_residuals,
                         double *step) {
    size_t count = linearisation->batches->row_count;
    Arena scratch = {};
    double *vector = ARENA_ARRAY(&scratch, double, count);
    LinearSolver *solver = linearisation->solver;
    for (size_t i = 0; i < count; i++)
        vector[i] =
            -(solver->has_row_basis ? 1 : linearisation->row_scales[i]) * scaled_residuals[i];
    if (solver->has_row_basis) {
        size_t size = linearisation->column_count;
        linear_solver_solve_rows(solver, vector, memset(step, 0, size * sizeof *step),
                                 ARENA_ARRAY(&scratch, double, size));
    } else {
        evaluator_apply_transpose(solver->evaluator, linearisation->batches, vector, step);
        linear_solver_solve(solver, step);
    }
    arena_free(&scratch);
}
