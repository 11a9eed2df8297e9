#include "runtime/objective/implicit_euler.h"

#include <cblas.h>
#include <string.h>

static constexpr size_t BLOCK_POINTS = 128;

static double get_row_factor(const ImplicitEuler *euler, const Batch *mass, size_t row) {
    return euler->rate * mass->scales[row % (size_t)mass->kernel->output_count];
}

static void commit_parameters(ResidualEvaluator *evaluator) {
    evaluator_commit_parameters(((ImplicitEuler *)evaluator)->inner);
}

static void compute_residuals(ResidualEvaluator *evaluator, const BatchList *batches,
                              double *residuals) {
    const ImplicitEuler *euler = (const ImplicitEuler *)evaluator;
    evaluator_compute_residuals(euler->inner, batches, residuals);
    for (int b = 0; b < batches->count; b++) {
        BatchList list = batch_list_wrap(&euler->masses[b]);
        if (list.row_count > 0)
            evaluator_compute_residuals(euler->inner, &list, euler->row_buffer);
        for (size_t row = 0; row < list.row_count; row++)
            residuals[batches->items[b].first_row + row] +=
                get_row_factor(euler, list.items, row) * euler->row_buffer[row];
    }
}

// Leaves the batch's part of `vector`, times the factors of its mass terms, in row_buffer.
static BatchList scale_mass_rows(const ImplicitEuler *euler, int batch_index,
                                 const double *vector) {
    BatchList list = batch_list_wrap(&euler->masses[batch_index]);
    vector += euler->batches->items[batch_index].first_row;
    for (size_t row = 0; row < list.row_count; row++)
        euler->row_buffer[row] = get_row_factor(euler, list.items, row) * vector[row];
    return list;
}

static void apply_transpose(ResidualEvaluator *evaluator, const BatchList *batches,
                            const double *vector, double *product) {
    const ImplicitEuler *euler = (const ImplicitEuler *)evaluator;
    evaluator_apply_transpose(euler->inner, batches, vector, product);
    for (int b = 0; b < batches->count; b++) {
        BatchList list = scale_mass_rows(euler, b, vector);
        if (list.row_count == 0)
            continue;
        evaluator_apply_transpose(euler->inner, &list, euler->row_buffer, euler->parameter_buffer);
        cblas_daxpy((int)evaluator_get_parameter_count(evaluator), 1, euler->parameter_buffer, 1,
                    product, 1);
    }
}

static void compute_jacobian(ResidualEvaluator *evaluator, const BatchList *batches,
                             const double *row_scales, JacobianBlock block) {
    const ImplicitEuler *euler = (const ImplicitEuler *)evaluator;
    evaluator_compute_jacobian(euler->inner, batches, row_scales, block);
    for (int b = 0; b < batches->count; b++) {
        BatchList list = scale_mass_rows(euler, b, row_scales);
        size_t offset = batches->items[b].first_row;
        size_t end = size_min(block.rows.end, offset + list.row_count);
        size_t stride = BLOCK_POINTS * (size_t)batches->items[b].kernel->output_count;
        for (size_t begin = size_max(block.rows.begin, offset); begin < end; begin += stride) {
            size_t count = size_min(stride, end - begin);
            JacobianBlock part = {
                {begin - offset, begin - offset + count}, euler->block_buffer, stride};
            evaluator_compute_jacobian(euler->inner, &list, euler->row_buffer, part);
            for (size_t i = 0; i < evaluator_get_parameter_count(evaluator); i++)
                cblas_daxpy((int)count, 1, part.values + i * stride, 1,
                            block.values + i * block.stride + (begin - block.rows.begin), 1);
        }
    }
}

static const ResidualOps IMPLICIT_EULER_OPS = {.commit_parameters = commit_parameters,
                                               .compute_residuals = compute_residuals,
                                               .apply_transpose = apply_transpose,
                                               .compute_jacobian = compute_jacobian};

static void measure_mean_row_norms(const ImplicitEuler *euler, Batch batch, double *norms) {
    BatchList list = batch_list_wrap(&batch);
    evaluator_compute_row_norms(euler->inner, &list, euler->row_buffer);
    for (size_t row = 0; row < list.row_count; row++)
        euler->row_buffer[row] = sqrt(euler->row_buffer[row]);
    for (int k = 0; k < batch.kernel->output_count; k++)
        norms[k] = batch_compute_mean_magnitude(&batch, euler->row_buffer, k);
}

static Batch create_mass_batch(const ImplicitEuler *euler, const Batch *batch, const Kernel *kernel,
                               Arena *arena) {
    Batch mass = *batch;
    mass.kernel = kernel;
    mass.targets = ARENA_ARRAY(arena, double, batch_get_row_count(batch));
    mass.scales = ARENA_ARRAY(arena, double, kernel->output_count);
    double *mass_norms = ARENA_ARRAY(arena, double, kernel->output_count);
    measure_mean_row_norms(euler, *batch, mass.scales);
    measure_mean_row_norms(euler, mass, mass_norms);
    for (int k = 0; k < kernel->output_count; k++)
        mass.scales[k] = mass_norms[k] > 0 ? mass.scales[k] / mass_norms[k] : 0;
    return mass;
}

bool implicit_euler_initialise(ImplicitEuler *euler, const Objective *objective, Arena *arena) {
    ResidualEvaluator *inner = objective->evaluator;
    const BatchList *batches = &objective->batches;
    size_t parameter_count = evaluator_get_parameter_count(inner);
    size_t max_components = 0;
    for (int b = 0; b < batches->count; b++)
        max_components = size_max(max_components, (size_t)batches->items[b].kernel->output_count);
    size_t row_vector_count = (size_t)inner->info->unknown_count + 1;
    *euler = (ImplicitEuler){
        .base = *inner,
        .inner = inner,
        .batches = batches,
        .masses = ARENA_ARRAY(arena, Batch, batches->count),
        .row_buffer = ARENA_TRY_ARRAY(arena, double, batches->row_count *row_vector_count),
        .parameter_buffer = ARENA_ARRAY(arena, double, parameter_count),
        .block_buffer =
            ARENA_TRY_ARRAY(arena, double, (BLOCK_POINTS * max_components) * parameter_count)};
    euler->base.ops = &IMPLICIT_EULER_OPS;
    euler->base.device = nullptr;
    if (!euler->row_buffer || !euler->block_buffer)
        return false;
    for (int b = 0; b < batches->count; b++) {
        const Kernel *kernel = objective->sources[b].kernels->mass;
        if (kernel && batches->items[b].count > 0)
            euler->masses[b] = create_mass_batch(euler, &batches->items[b], kernel, arena);
    }
    return true;
}

double implicit_euler_start_step(ImplicitEuler *euler) {
    double square = 0;
    for (int b = 0; b < euler->batches->count; b++) {
        Batch *mass = &euler->masses[b];
        BatchList list = batch_list_wrap(mass);
        if (list.row_count == 0)
            continue;
        evaluator_compute_residuals(euler->inner, &list, euler->row_buffer);
        cblas_daxpy((int)list.row_count, 1, euler->row_buffer, 1, mass->targets, 1);
        for (int k = 0; k < mass->kernel->output_count; k++)
            square += pow(euler->batches->items[b].scales[k] * mass->scales[k], 2) *
                      batch_compute_mean_square(mass, euler->row_buffer, k);
    }
    return sqrt(square);
}
