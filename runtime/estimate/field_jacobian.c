#include "runtime/estimate/field_jacobian.h"

#include "runtime/evaluator/jacobian_scan.h"
#include "runtime/objective/scaling.h"

#include <cblas.h>
#include <string.h>

static constexpr size_t MAX_PROBES = 256;
static constexpr size_t MIN_PROBES = 32;
static constexpr size_t TARGET_ROWS = 4096;

static void add_block(void *context, JacobianBlock block) {
    const FieldJacobian *jacobian = context;
    const Linearisation *linearisation = jacobian->linearisation;
    for (size_t i = 0; i < linearisation->column_count; i++)
        cblas_daxpy((int)(block.rows.end - block.rows.begin), 1,
                    block.values + linearisation->columns[i] * block.stride, 1,
                    jacobian->matrix + i * jacobian->row_count + block.rows.begin, 1);
}

// Adds the Jacobian at `points`, with each field's rows multiplied by its factor.
static bool add_jacobian(FieldJacobian *jacobian, const double *points, const double *factors,
                         Arena *arena) {
    ResidualEvaluator *evaluator = jacobian->linearisation->objective->evaluator;
    Batch batch = {};
    if (!batch_reserve(&batch, arena, evaluator->kernels->values, jacobian->probe_count))
        return false;
    batch_set_points(&batch, points, jacobian->probe_count, nullptr, nullptr);
    BatchList list = batch_list_wrap(&batch);
    double *row_scales = ARENA_ARRAY(arena, double, jacobian->row_count);
    for (size_t row = 0; row < jacobian->row_count; row++)
        row_scales[row] = factors[row % jacobian->field_count];
    JacobianBuffer buffer = {};
    bool is_scanned = jacobian_scan(evaluator, &list, row_scales, 0, &buffer, add_block, jacobian);
    jacobian_buffer_free(&buffer);
    return is_scanned;
}

// Each probe at another position in space. A constant that drifts in time cancels too.
static const double *displace_probes(const Objective *objective, size_t count, Arena *arena) {
    size_t width = (size_t)domain_point_width(&objective->domain);
    size_t axis_count = size_max((size_t)objective->domain.space_count, 1);
    double *points = ARENA_COPY(arena, double, objective->probes, width *count);
    size_t period = objective->probe_layout.period;
    for (size_t i = 0; i < count; i++) {
        size_t other = (count + (i * 7 + 3) % count) / period * period + i % period;
        memcpy(points + i * width, objective->probes + other * width, axis_count * sizeof *points);
    }
    return points;
}

bool field_jacobian_create(FieldJacobian *jacobian, const Linearisation *linearisation,
                           const double *field_scales, const bool *has_free_constant,
                           Arena *arena) {
    const Objective *objective = linearisation->objective;
    size_t field_count = (size_t)objective->context->info->field_count;
    size_t probe_count = size_max(MIN_PROBES, size_min(MAX_PROBES, TARGET_ROWS / field_count));
    size_t row_count = probe_count * field_count;
    size_t entry_count = row_count * linearisation->column_count;
    *jacobian =
        (FieldJacobian){.linearisation = linearisation,
                        .has_free_constant = has_free_constant,
                        .probe_count = probe_count,
                        .field_count = field_count,
                        .row_count = row_count,
                        .matrix = ARENA_TRY_ARRAY(arena, double, entry_count),
                        .changes = ARENA_ARRAY(arena, double, row_count),
                        .restricted = ARENA_ARRAY(arena, double, linearisation->column_count)};
    double *factors = ARENA_ARRAY(arena, double, field_count);
    double *difference_factors = ARENA_ARRAY(arena, double, field_count);
    bool has_differences = false;
    for (size_t i = 0; i < field_count; i++) {
        factors[i] = 1 / (field_scales[i] * sqrt((double)probe_count));
        difference_factors[i] = has_free_constant[i] ? -factors[i] : 0;
        has_differences = has_differences || has_free_constant[i];
    }
    if (!jacobian->matrix || !add_jacobian(jacobian, objective->probes, factors, arena) ||
        (has_differences && !add_jacobian(jacobian, displace_probes(objective, probe_count, arena),
                                          difference_factors, arena)))
        return false;
    for (size_t i = 0; i < linearisation->column_count; i++)
        probes_restrict_values(objective->probe_layout, probe_count,
                               jacobian->matrix + i * row_count);
    thread_pool_sum_over_ranks(objective->context->thread_pool, jacobian->matrix, entry_count);
    return true;
}

double field_jacobian_apply(FieldJacobian *jacobian, const double *direction) {
    const Linearisation *linearisation = jacobian->linearisation;
    int row_count = (int)jacobian->row_count;
    for (size_t i = 0; i < linearisation->column_count; i++)
        jacobian->restricted[i] = direction[linearisation->columns[i]];
    cblas_dgemv(CblasColMajor, CblasNoTrans, row_count, (int)linearisation->column_count, 1,
                jacobian->matrix, row_count, jacobian->restricted, 1, 0, jacobian->changes, 1);
    return cblas_dnrm2(row_count, jacobian->changes, 1);
}

void field_jacobian_apply_transpose(FieldJacobian *jacobian, double factor, double *product) {
    const Linearisation *linearisation = jacobian->linearisation;
    int row_count = (int)jacobian->row_count;
    cblas_dgemv(CblasColMajor, CblasTrans, row_count, (int)linearisation->column_count, factor,
                jacobian->matrix, row_count, jacobian->changes, 1, 0, jacobian->restricted, 1);
    memset(product, 0,
           evaluator_get_parameter_count(linearisation->objective->evaluator) * sizeof *product);
    for (size_t i = 0; i < linearisation->column_count; i++)
        product[linearisation->columns[i]] = jacobian->restricted[i];
}

double field_jacobian_get_change(const FieldJacobian *jacobian, int field) {
    int count = (int)jacobian->probe_count;
    const double *changes = jacobian->changes + field;
    return jacobian->has_free_constant[field]
               ? cblas_dasum(count, changes, (int)jacobian->field_count) / sqrt(count)
               : cblas_dnrm2(count, changes, (int)jacobian->field_count);
}

Affine field_jacobian_get_statistics(const FieldJacobian *jacobian, int field) {
    Affine statistics = affine_from_samples(jacobian->changes + field, jacobian->probe_count,
                                            jacobian->field_count);
    double factor = sqrt((double)jacobian->probe_count);
    return (Affine){factor * statistics.offset, factor * statistics.scale};
}

int field_jacobian_locate_peak(const FieldJacobian *jacobian, double *coordinates) {
    const Objective *objective = jacobian->linearisation->objective;
    size_t row = 0;
    for (size_t i = 1; i < jacobian->row_count; i++)
        row = fabs(jacobian->changes[i]) > fabs(jacobian->changes[row]) ? i : row;
    size_t width = (size_t)domain_point_width(&objective->domain);
    size_t probe = probes_find_in_region(objective->probe_layout, row % jacobian->field_count,
                                         row / jacobian->field_count, jacobian->probe_count);
    memcpy(coordinates, objective->probes + probe * width,
           (size_t)objective->domain.axis_count * sizeof *coordinates);
    return (int)(row % jacobian->field_count);
}
