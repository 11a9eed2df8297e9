#include "runtime/cuda/self_check.h"

#include <cblas.h>

static constexpr size_t CHECKED_POINTS = 24;

// Far above rounding error, and far below the error of a wrong kernel.
static double get_tolerance(const ResidualEvaluator *evaluator) {
    return evaluator->kernels->request.precision == PRECISION_F32 ? 1e-2 : 1e-7;
}

// A comparison of nearly equal numbers may go either way, so a minority of rows may differ. Those
// are left out of the gradient.
static bool check_batch(CudaSweeper *sweeper, ResidualEvaluator *evaluator, Batch batch,
                        Arena *scratch) {
    batch.count = size_min(batch.count, CHECKED_POINTS);
    BatchList list = batch_list_wrap(&batch);
    int count = (int)evaluator_get_parameter_count(evaluator);
    double *expected_rows = ARENA_ARRAY(scratch, double, list.row_count);
    double *actual_rows = ARENA_ARRAY(scratch, double, list.row_count);
    double *vector = ARENA_ARRAY(scratch, double, list.row_count);
    double *expected = ARENA_ARRAY(scratch, double, count);
    double *actual = ARENA_ARRAY(scratch, double, count);
    for (size_t i = 0; i < list.row_count; i++)
        vector[i] = 1 / (1 + (double)i);
    evaluator_compute_residuals(evaluator, &list, expected_rows);
    evaluator_apply_transpose(evaluator, &list, vector, expected);
    // The residuals cancel near a solution, but their sensitivity to the weights does not.
    double gradient_norm = cblas_dnrm2(count, expected, 1);
    double scale = gradient_norm + cblas_dnrm2((int)list.row_count, expected_rows, 1);
    if (!isfinite(scale))
        return true;

    SweepJob job = {.mode = SWEEP_MODE_RESIDUALS,
                    .batches = &list,
                    .rows = {0, list.row_count},
                    .part_count = 1};
    cuda_sweeper_compute_residuals(sweeper, &job, actual_rows);
    double tolerance = get_tolerance(evaluator);
    size_t mismatch_count = 0;
    for (size_t i = 0; i < list.row_count; i++)
        if (!(fabs(actual_rows[i] - expected_rows[i]) <= tolerance * scale)) {
            mismatch_count++;
            vector[i] = 0;
        }
    // Each rank has its own GPU, but the CPU's product is collective.
    thread_pool_sum_over_ranks(evaluator->thread_pool, vector, list.row_count);
    for (size_t i = 0; i < list.row_count; i++)
        vector[i] /= thread_pool_get_rank_count(evaluator->thread_pool);
    evaluator_apply_transpose(evaluator, &list, vector, expected);
    job.mode = SWEEP_MODE_TRANSPOSE;
    cuda_sweeper_apply_transpose(sweeper, &job, vector, actual);
    cblas_daxpy(count, -1, expected, 1, actual, 1);
    return thread_pool_is_cancelled(evaluator->thread_pool) ||
           (2 * mismatch_count <= list.row_count &&
            cblas_dnrm2(count, actual, 1) <= tolerance * gradient_norm);
}

void self_check_run(CudaSweeper *sweeper, ResidualEvaluator *evaluator, const BatchList *batches) {
    for (int i = 0; i < batches->count; i++) {
        const Batch *batch = &batches->items[i];
        if (batch->count == 0 || !cuda_sweeper_supports(sweeper, batch->kernel))
            continue;
        Arena scratch = {};
        if (!check_batch(sweeper, evaluator, *batch, &scratch))
            cuda_device_fail(sweeper->device,
                             "the results of %s differ from the CPU's for term '%s'",
                             sweeper->device->name,
                             i < evaluator->info->term_count ? evaluator->info->terms[i].label
                                                             : "window continuity");
        arena_free(&scratch);
    }
}
