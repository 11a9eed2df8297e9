#include "backend/nvptx/elementwise.h"

#include "backend/nvptx/simt.h"

#include <math.h>
#include <stddef.h>

// The sum of `count` doubles of shared memory, from `first`, `stride` apart.
static Value sum_shared(Emitter *emitter, Value first, size_t count, size_t stride) {
    Value values =
        simt_get_element(emitter, emitter->f64, simt_get_shared_memory(emitter, 0), first);
    Value sum = emit_load(emitter, emitter->f64, values, 0);
    for (size_t i = 1; i < count; i++)
        sum = emit_add(emitter, sum, emit_load(emitter, emitter->f64, values, i * stride));
    return sum;
}

// One slice's sum for one weight. It zeroes what it reads.
static Value sum_slice(Emitter *emitter, Value arguments, Value weight, Value slice,
                       size_t partial_count) {
    LLVMTypeRef real = emitter->real;
    Value packed_index = simt_load_element(
        emitter, emitter->index,
        LOAD_ADDRESS(emitter, arguments, ReductionArguments, packed_indices), weight);
    Value first = simt_get_element(
        emitter, real, LOAD_ADDRESS(emitter, arguments, ReductionArguments, partials),
        index_add(emitter, packed_index, index_scale(emitter, slice, partial_count)));
    size_t stride = REDUCTION_SLICES * partial_count;
    Value sum = LLVMConstNull(emitter->f64);
    Loop round = loop_begin_dynamic(
        emitter, LOAD_INDEX(emitter, arguments, ReductionArguments, round_count));
    Value *phis = loop_add_phis(emitter, round, &sum, 1);
    first = emit_strided_offset(emitter, real, first, round.index, REDUCTION_UNROLL * stride);
    for (size_t i = 0; i < REDUCTION_UNROLL; i++)
        sum =
            emit_add(emitter, sum,
                     LLVMBuildFPCast(emitter->builder, emit_load(emitter, real, first, i * stride),
                                     emitter->f64, ""));
    for (size_t i = 0; i < REDUCTION_UNROLL; i++)
        emit_store(emitter, LLVMConstNull(real), first, i * stride);
    loop_end_with_phis(emitter, round, phis, &sum, 1);
    return sum;
}

static void emit_reduction(Emitter *emitter, size_t trained_count, size_t partial_count) {
    Routine routine = simt_begin_kernel(emitter, DEVICE_KERNEL_REDUCTION,
                                        sizeof(ReductionArguments), ELEMENTWISE_THREADS);
    LLVMBuilderRef builder = emitter->builder;
    Value arguments = routine.arguments[0];
    Value thread = simt_get_thread_index(emitter);
    IndexDivision slice =
        index_divide(emitter, thread, emit_index(emitter, REDUCTION_WEIGHTS_PER_BLOCK));
    Value weight = index_add(
        emitter, index_scale(emitter, simt_get_block_index(emitter), REDUCTION_WEIGHTS_PER_BLOCK),
        slice.remainder);
    Value is_weight =
        index_compare(emitter, LLVMIntULT, weight, emit_index(emitter, trained_count));
    LLVMBasicBlockRef after = branch_begin(emitter, is_weight);
    simt_store_element(emitter,
                       sum_slice(emitter, arguments, weight, slice.quotient, partial_count),
                       simt_get_shared_memory(emitter, 0), thread);
    branch_end(emitter, after);
    simt_emit_barrier(emitter);

    Value is_first = index_compare(emitter, LLVMIntEQ, slice.quotient, emit_index(emitter, 0));
    after = branch_begin(emitter, LLVMBuildAnd(builder, is_weight, is_first, ""));
    Value sum = sum_shared(emitter, thread, REDUCTION_SLICES, REDUCTION_WEIGHTS_PER_BLOCK);
    simt_store_element(emitter, sum, LOAD_ADDRESS(emitter, arguments, ReductionArguments, gradient),
                       weight);
    Value magnitude = emit_named_call(emitter, "llvm.fabs.f64", emitter->f64, &sum, 1);
    LLVMBasicBlockRef flagged =
        branch_begin(emitter, LLVMBuildFCmp(builder, LLVMRealUEQ, magnitude,
                                            emit_float_constant(emitter->f64, INFINITY), ""));
    emit_store(emitter, emit_float_constant(emitter->f64, 1),
               LOAD_ADDRESS(emitter, arguments, ReductionArguments, non_finite), 0);
    branch_end(emitter, flagged);
    branch_end(emitter, after);
    routine_end(emitter, &routine);
}

// moments[index] = beta * moments[index] + (1 - beta) * sample
static Value update_moment(Emitter *emitter, Value moments, Value index, Value beta, Value sample) {
    Value complement =
        LLVMBuildFSub(emitter->builder, emit_float_constant(emitter->f64, 1), beta, "");
    Value moment = emit_add(
        emitter,
        emit_multiply(emitter, beta, simt_load_element(emitter, emitter->f64, moments, index)),
        emit_multiply(emitter, complement, sample));
    simt_store_element(emitter, moment, moments, index);
    return moment;
}

static Value emit_adam_change(Emitter *emitter, Value arguments, Value index) {
    Value gradient = simt_load_element(
        emitter, emitter->f64, LOAD_ADDRESS(emitter, arguments, UpdateArguments, gradient), index);
    Value first =
        update_moment(emitter, LOAD_ADDRESS(emitter, arguments, UpdateArguments, first_moments),
                      index, LOAD_DOUBLE(emitter, arguments, UpdateArguments, beta1), gradient);
    Value second =
        update_moment(emitter, LOAD_ADDRESS(emitter, arguments, UpdateArguments, second_moments),
                      index, LOAD_DOUBLE(emitter, arguments, UpdateArguments, beta2),
                      emit_multiply(emitter, gradient, gradient));
    Value root = emit_named_call(emitter, "llvm.sqrt.f64", emitter->f64, &second, 1);
    return LLVMBuildFDiv(
        emitter->builder,
        emit_multiply(emitter, LOAD_DOUBLE(emitter, arguments, UpdateArguments, rate), first),
        emit_add(emitter, root, LOAD_DOUBLE(emitter, arguments, UpdateArguments, epsilon)), "");
}

static void emit_update(Emitter *emitter) {
    Routine routine = simt_begin_kernel(emitter, DEVICE_KERNEL_UPDATE, sizeof(UpdateArguments),
                                        ELEMENTWISE_THREADS);
    LLVMBuilderRef builder = emitter->builder;
    Value arguments = routine.arguments[0];
    Value index =
        index_add(emitter, index_scale(emitter, simt_get_block_index(emitter), ELEMENTWISE_THREADS),
                  simt_get_thread_index(emitter));
    LLVMBasicBlockRef after = branch_begin(
        emitter, index_compare(emitter, LLVMIntULT, index,
                               LOAD_INDEX(emitter, arguments, UpdateArguments, count)));
    Value packed_indices[] = {
        simt_load_element(emitter, emitter->index,
                          LOAD_ADDRESS(emitter, arguments, UpdateArguments, packed_indices), index),
        simt_load_element(emitter, emitter->index,
                          LOAD_ADDRESS(emitter, arguments, UpdateArguments, transposed_indices),
                          index)};
    Value weights = LOAD_ADDRESS(emitter, arguments, UpdateArguments, weights);
    Value previous = simt_load_element(emitter, emitter->f64, weights, index);
    LLVMBasicBlockRef updated = branch_begin(
        emitter, LLVMBuildIsNotNull(
                     builder, LOAD_ADDRESS(emitter, arguments, UpdateArguments, gradient), ""));
    simt_store_element(
        emitter, LLVMBuildFSub(builder, previous, emit_adam_change(emitter, arguments, index), ""),
        weights, index);
    branch_end(emitter, updated);
    Value packed = LLVMBuildFPCast(
        builder, simt_load_element(emitter, emitter->f64, weights, index), emitter->real, "");
    for (size_t i = 0; i < COUNT_OF(packed_indices); i++)
        simt_store_element(emitter, packed,
                           LOAD_ADDRESS(emitter, arguments, UpdateArguments, packed_weights),
                           packed_indices[i]);
    branch_end(emitter, after);
    routine_end(emitter, &routine);
}

static void emit_row_norms(Emitter *emitter, const Layout *layout) {
    Routine routine = simt_begin_kernel(emitter, DEVICE_KERNEL_ROW_NORMS, sizeof(RowNormArguments),
                                        ELEMENTWISE_THREADS);
    Value arguments = routine.arguments[0];
    Value thread = simt_get_thread_index(emitter);
    Value block = simt_get_block_index(emitter);
    Value row = emit_strided_offset(emitter, emitter->f64,
                                    LOAD_ADDRESS(emitter, arguments, RowNormArguments, jacobian),
                                    block, layout->trained_count);
    Value sum = simt_get_element(emitter, emitter->f64, simt_get_shared_memory(emitter, 0), thread);
    emit_store(emitter, LLVMConstNull(emitter->f64), sum, 0);
    StridedLoop columns =
        block_loop_begin(emitter, (int)layout->first_unknown, ELEMENTWISE_THREADS);
    Value entry = simt_load_element(emitter, emitter->f64, row, columns.index);
    emit_accumulate(emitter, emit_multiply(emitter, entry, entry), sum, 0);
    strided_loop_end(emitter, columns);
    simt_emit_barrier(emitter);

    size_t unknown_count = layout->trained_count - layout->first_unknown;
    Value squares = simt_get_element(
        emitter, emitter->f64, LOAD_ADDRESS(emitter, arguments, RowNormArguments, squares), block);
    StridedLoop first = block_loop_begin(emitter, 1, ELEMENTWISE_THREADS);
    emit_store(emitter, sum_shared(emitter, first.index, ELEMENTWISE_THREADS, 1), squares, 0);
    strided_loop_end(emitter, first);
    StridedLoop unknowns = block_loop_begin(emitter, (int)unknown_count, ELEMENTWISE_THREADS);
    entry = simt_load_element(emitter, emitter->f64,
                              emit_offset(emitter, emitter->f64, row, layout->first_unknown),
                              unknowns.index);
    simt_store_element(emitter, emit_multiply(emitter, entry, entry), squares,
                       index_multiply(emitter,
                                      index_add(emitter, unknowns.index, emit_index(emitter, 1)),
                                      LOAD_INDEX(emitter, arguments, RowNormArguments, stride)));
    strided_loop_end(emitter, unknowns);
    routine_end(emitter, &routine);
}

void elementwise_emit_kernels(Emitter *emitter, const Layout *layout, size_t partial_count) {
    emit_reduction(emitter, layout->trained_count, partial_count);
    emit_update(emitter);
    emit_row_norms(emitter, layout);
}
