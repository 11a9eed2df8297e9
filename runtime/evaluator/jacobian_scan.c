#include "runtime/evaluator/jacobian_scan.h"

static constexpr size_t BLOCK_ROWS = 384;
static constexpr size_t MAX_BLOCK_ENTRIES = 1U << 24U;
static constexpr size_t MIN_BLOCK_POINTS = 16;

void jacobian_buffer_free(JacobianBuffer *buffer) {
    arena_free(&buffer->arena);
    *buffer = (JacobianBuffer){};
}

static bool reserve_buffer(JacobianBuffer *buffer, size_t capacity) {
    if (capacity <= buffer->capacity)
        return true;
    jacobian_buffer_free(buffer);
    buffer->values = ARENA_TRY_ARRAY(&buffer->arena, double, capacity);
    buffer->capacity = buffer->values ? capacity : 0;
    return buffer->values != nullptr;
}

// Small enough that every rank gets a block.
static size_t choose_block_rows(const BatchList *batches, int rank_count, size_t parameter_count) {
    size_t rows = size_min(BLOCK_ROWS, batches->row_count / (size_t)rank_count + 1);
    rows = size_min(rows, MAX_BLOCK_ENTRIES / (parameter_count + 1) + 1);
    for (int i = 0; i < batches->count; i++)
        rows = size_max(rows, size_min(MIN_BLOCK_POINTS, batches->items[i].count) *
                                  (size_t)batches->items[i].kernel->output_count);
    return rows;
}

bool jacobian_scan(ResidualEvaluator *evaluator, const BatchList *batches, const double *row_scales,
                   size_t max_rows, JacobianBuffer *buffer, BlockVisitor *visit, void *context) {
    ThreadPool *pool = evaluator->thread_pool;
    int rank_count = thread_pool_get_rank_count(pool);
    max_rows =
        max_rows ? max_rows
                 : choose_block_rows(batches, rank_count, evaluator_get_parameter_count(evaluator));
    JacobianBlock block = {.stride = pad_leading_dimension(max_rows)};
    if (!reserve_buffer(buffer, block.stride * evaluator_get_parameter_count(evaluator)))
        return false;
    block.values = buffer->values;
    for (int i = 0; block.rows.end < batches->row_count && !thread_pool_poll_cancelled(pool, 0);
         i++) {
        block.rows = (Range){block.rows.end,
                             batch_list_round_down_to_point(batches, block.rows.end + max_rows)};
        if (i % rank_count != thread_pool_get_rank(pool))
            continue;
        evaluator_compute_jacobian(evaluator, batches, row_scales, block);
        visit(context, block);
    }
    return true;
}
