#include "backend/cpu/kernel.h"

#include "backend/llvm/arithmetic.h"

#include <stddef.h>

// Rows of about this many vectors fill the registers in a matrix product.
enum { TARGET_ROW_VECTORS = 4 };

typedef struct {
    Emitter *emitter;
    const KernelGenerator *generator;
    const Plan *plan;
    const char *name;
    Sweep *sweeps;
    size_t *starts; // of each network call's workspace, in vectors
    int tile;
} KernelBuilder;

static Value load_call_member(Emitter *emitter, Value call, size_t offset) {
    return emit_load(emitter, emitter->pointer, call, offset / sizeof(double *));
}

#define LOAD_CALL_MEMBER(emitter, call, member)                                                    \
    load_call_member(emitter, call, offsetof(KernelCall, member))

// A loop over the tile's points, one vector of doubles at a time.
typedef struct {
    Arithmetic arithmetic;
    const KernelBuilder *builder;
    Value call, workspace;
    Loop loop;
} PointLoop;

// Row `row` of an array of `lane`, at the current loop index.
static Value get_row_address(const PointLoop *points, LLVMTypeRef lane, Value base, size_t row) {
    Emitter *emitter = points->builder->emitter;
    Value start = emit_offset(emitter, lane, base, row * (size_t)points->builder->tile);
    return emit_strided_offset(emitter, lane, start, points->loop.index,
                               LLVMGetVectorSize(points->arithmetic.type));
}

static Value get_call_buffer_address(const PointLoop *points, int call_index, size_t buffer,
                                     int row) {
    Emitter *emitter = points->builder->emitter;
    Value start = emit_offset(emitter, emitter->vector, points->workspace,
                              points->builder->starts[call_index] + buffer);
    return get_row_address(points, emitter->real, start, (size_t)row);
}

static Value load_row(const PointLoop *points, Value base, int row) {
    Emitter *emitter = points->builder->emitter;
    return emit_load(emitter, points->arithmetic.type,
                     get_row_address(points, emitter->f64, base, (size_t)row), 0);
}

static Value read_local(const PointLoop *points, int local) {
    Emitter *emitter = points->builder->emitter;
    const Plan *plan = points->builder->plan;
    if (local < plan->integral_count)
        return load_row(points, LOAD_CALL_MEMBER(emitter, points->call, columns),
                        plan->columns.count + local);
    if (local >= plan->first_output_adjoint)
        return load_row(points, LOAD_CALL_MEMBER(emitter, points->call, output_adjoints),
                        local - plan->first_output_adjoint);
    int call_index = plan->network_call_count - 1;
    while (plan->network_calls[call_index].first_local > local)
        call_index--;
    Value address =
        get_call_buffer_address(points, call_index, points->builder->sweeps[call_index].outputs,
                                local - plan->network_calls[call_index].first_local);
    LLVMTypeRef type = LLVMVectorType(emitter->real, LLVMGetVectorSize(points->arithmetic.type));
    return emit_convert(emitter, emit_load(emitter, type, address, 0), emitter->f64);
}

static Value read_symbol(Arithmetic *arithmetic, const Expr *symbol) {
    const PointLoop *points = (const PointLoop *)arithmetic;
    Emitter *emitter = arithmetic->emitter;
    if (symbol->symbol == SYMBOL_LOCAL)
        return read_local(points, symbol->index);
    if (symbol->symbol == SYMBOL_SCALING || symbol->symbol == SYMBOL_UNKNOWN) {
        Value array = symbol->symbol == SYMBOL_SCALING
                          ? LOAD_CALL_MEMBER(emitter, points->call, scalings)
                          : LOAD_CALL_MEMBER(emitter, points->call, unknowns);
        return emit_splat(emitter, emit_load(emitter, emitter->f64, array, (size_t)symbol->index),
                          (int)LLVMGetVectorSize(arithmetic->type));
    }
    ExprList columns = points->builder->plan->columns;
    int column = columns.count - 1;
    while (column > 0 && columns.items[column] != symbol)
        column--;
    return load_row(points, LOAD_CALL_MEMBER(emitter, points->call, columns), column);
}

static PointLoop point_loop_begin(const KernelBuilder *builder, Value call) {
    Emitter *emitter = builder->emitter;
    int lanes = emitter->target->level->vector_bytes / (int)sizeof(double);
    PointLoop points = {.arithmetic = {.emitter = emitter,
                                       .type = LLVMVectorType(emitter->f64, (unsigned)lanes),
                                       .symbol = read_symbol},
                        .builder = builder,
                        .call = call,
                        .workspace = LOAD_CALL_MEMBER(emitter, call, workspace)};
    points.loop = loop_begin(emitter, builder->tile / lanes);
    return points;
}

static void store_rows(PointLoop *points, const Expr *const *exprs, int count, Value base,
                       int first_row) {
    Emitter *emitter = points->builder->emitter;
    for (int i = 0; i < count; i++)
        emit_store(emitter, arithmetic_emit(&points->arithmetic, exprs[i]),
                   get_row_address(points, emitter->f64, base, (size_t)first_row + (size_t)i), 0);
}

// Skips zeros, which most input channels are; the caller zero-fills the buffer.
static void store_in_call_buffer(PointLoop *points, const Expr *const *exprs, int count,
                                 int call_index, size_t buffer) {
    Emitter *emitter = points->builder->emitter;
    for (int i = 0; i < count; i++)
        if (!expr_is(exprs[i], 0))
            emit_store(emitter,
                       emit_convert(emitter, arithmetic_emit(&points->arithmetic, exprs[i]),
                                    emitter->real),
                       get_call_buffer_address(points, call_index, buffer, i), 0);
}

static Value get_call_workspace(const KernelBuilder *builder, Value call, int call_index,
                                size_t buffer) {
    Emitter *emitter = builder->emitter;
    return emit_offset(emitter, emitter->vector, LOAD_CALL_MEMBER(emitter, call, workspace),
                       builder->starts[call_index] + buffer);
}

static void clear_call_buffer(const KernelBuilder *builder, Value call, int call_index,
                              size_t buffer, int rows) {
    emit_zero_fill(builder->emitter, get_call_workspace(builder, call, call_index, buffer),
                   (size_t)rows * (size_t)builder->tile * (size_t)builder->emitter->real_bytes);
}

static int count_input_rows(const Sweep *sweep) {
    return sweep->network->input_count * sweep->channels;
}

static int count_output_rows(const Sweep *sweep) {
    return sweep->network->field_count * sweep->channels;
}

static Value emit_forward_kernel(const KernelBuilder *builder) {
    Emitter *emitter = builder->emitter;
    const Plan *plan = builder->plan;
    Routine routine;
    routine_begin(emitter, &routine, "p", "%s.forward", builder->name);
    Value call = routine.arguments[0];
    for (int call_index = 0; call_index < plan->network_call_count; call_index++) {
        const Sweep *sweep = &builder->sweeps[call_index];
        clear_call_buffer(builder, call, call_index, sweep->inputs, count_input_rows(sweep));
        PointLoop points = point_loop_begin(builder, call);
        store_in_call_buffer(&points, plan->network_calls[call_index].inputs,
                             count_input_rows(sweep), call_index, sweep->inputs);
        loop_end(emitter, points.loop);
        emit_call(emitter, sweep_emit_forward(sweep),
                  (Value[]){LOAD_CALL_MEMBER(emitter, call, weights),
                            get_call_workspace(builder, call, call_index, 0)});
    }
    PointLoop points = point_loop_begin(builder, call);
    store_rows(&points, plan->outputs.items, plan->outputs.count,
               LOAD_CALL_MEMBER(emitter, call, outputs), 0);
    loop_end(emitter, points.loop);
    return routine_end(emitter, &routine);
}

static Value emit_pointwise_adjoints(const KernelBuilder *builder) {
    Emitter *emitter = builder->emitter;
    const Plan *plan = builder->plan;
    Routine routine;
    if (!routine_begin(emitter, &routine, "p", "%s.adjoints", builder->name))
        return routine.function;
    Value call = routine.arguments[0];
    for (int call_index = 0; call_index < plan->network_call_count; call_index++)
        clear_call_buffer(builder, call, call_index, builder->sweeps[call_index].output_adjoints,
                          count_output_rows(&builder->sweeps[call_index]));
    PointLoop points = point_loop_begin(builder, call);
    for (int call_index = 0; call_index < plan->network_call_count; call_index++)
        store_in_call_buffer(&points,
                             plan->local_adjoints + plan->network_calls[call_index].first_local,
                             count_output_rows(&builder->sweeps[call_index]), call_index,
                             builder->sweeps[call_index].output_adjoints);
    int unknown_count = builder->generator->info->unknown_count;
    Value adjoints = LOAD_CALL_MEMBER(emitter, call, adjoints);
    store_rows(&points, plan->unknown_adjoints, unknown_count, adjoints, 0);
    store_rows(&points, plan->local_adjoints, plan->integral_count, adjoints, unknown_count);
    loop_end(emitter, points.loop);
    return routine_end(emitter, &routine);
}

static int find_first_call(const Plan *plan, int network) {
    for (int call_index = 0; call_index < plan->network_call_count; call_index++)
        if (plan->network_calls[call_index].network == network)
            return call_index;
    return -1;
}

static void clear_unread_rows(const KernelBuilder *builder, Value rows, Value stride) {
    Emitter *emitter = builder->emitter;
    const Layout *layout = builder->generator->context.layout;
    for (int i = 0; i < layout->network_count; i++) {
        if (find_first_call(builder->plan, i) >= 0)
            continue;
        size_t first = layout->networks[i].gates[0].offset;
        Layer last = layout->networks[i].layers[layout->architecture.depth];
        Value start = emit_strided_offset(emitter, emitter->f64, rows, stride, first);
        Loop loop = loop_begin(emitter, (int)(last.offset + layer_size(last) - first));
        emit_zero_fill(
            emitter,
            emit_strided_offset(emitter, emitter->f64, start,
                                LLVMBuildNUWMul(emitter->builder, loop.index, stride, ""), 1),
            (size_t)builder->tile * sizeof(double));
        loop_end(emitter, loop);
    }
}

static Value emit_reverse_kernel(const KernelBuilder *builder, bool jacobian) {
    Emitter *emitter = builder->emitter;
    const Plan *plan = builder->plan;
    Routine routine;
    routine_begin(emitter, &routine, "p", "%s.%s", builder->name,
                  jacobian ? "jacobian" : "gradient");
    Value call = routine.arguments[0];
    emit_call(emitter, emit_pointwise_adjoints(builder), &call);
    Value result = jacobian ? LOAD_CALL_MEMBER(emitter, call, rows)
                            : LOAD_CALL_MEMBER(emitter, call, accumulator);
    Value stride =
        emit_load(emitter, emitter->index, call, offsetof(KernelCall, row_stride) / sizeof(size_t));
    if (jacobian)
        clear_unread_rows(builder, result, stride);
    for (int call_index = 0; call_index < plan->network_call_count; call_index++) {
        SweepProduct product = SWEEP_GRADIENT;
        if (jacobian)
            product = find_first_call(plan, plan->network_calls[call_index].network) == call_index
                          ? SWEEP_JACOBIAN
                          : SWEEP_ADD_JACOBIAN;
        emit_call(emitter, sweep_emit_reverse(&builder->sweeps[call_index], product),
                  (Value[]){LOAD_CALL_MEMBER(emitter, call, weights),
                            get_call_workspace(builder, call, call_index, 0), result, stride,
                            LOAD_CALL_MEMBER(emitter, call, weight_mask)});
    }
    return routine_end(emitter, &routine);
}

static int choose_vectors_per_channel(const Plan *plan) {
    int channels = plan->network_call_count > 0 ? 1 : TARGET_ROW_VECTORS;
    for (int call_index = 0; call_index < plan->network_call_count; call_index++)
        if (plan->network_calls[call_index].space->count > channels)
            channels = plan->network_calls[call_index].space->count;
    return channels < TARGET_ROW_VECTORS ? TARGET_ROW_VECTORS / channels : 1;
}

const Kernel *kernel_generate(KernelGenerator *generator, const Plan *plan, const char *name,
                              bool gradient, bool jacobian) {
    Emitter *emitter = generator->context.emitter;
    int vectors = generator->minimal_tile ? 1 : choose_vectors_per_channel(plan);
    KernelBuilder builder = {.emitter = emitter,
                             .generator = generator,
                             .plan = plan,
                             .name = name,
                             .sweeps = ARENA_ARRAY(emitter->arena, Sweep, plan->network_call_count),
                             .starts =
                                 ARENA_ARRAY(emitter->arena, size_t, plan->network_call_count + 1),
                             .tile = vectors * emitter->lanes};
    for (int call_index = 0; call_index < plan->network_call_count; call_index++) {
        builder.sweeps[call_index] = sweep_plan(
            &generator->context, &plan->network_calls[call_index], vectors, gradient || jacobian);
        builder.starts[call_index + 1] =
            builder.starts[call_index] + builder.sweeps[call_index].size;
    }

    // An integral's contribution to a Jacobian row is the gradient of its integrand, summed over
    // nodes.
    KernelIntegral *integrals =
        ARENA_ARRAY(generator->result_arena, KernelIntegral, plan->integral_count);
    for (int i = 0; i < plan->integral_count; i++)
        integrals[i] = (KernelIntegral){
            kernel_generate(generator, plan->integrals[i].integrand,
                            arena_format(emitter->arena, "%s.integrand%d", name, i),
                            gradient || jacobian, false),
            plan->integrals[i].set, plan->integrals[i].is_uniform};

    Kernel *kernel = ARENA_NEW(generator->result_arena, Kernel);
    *kernel = (Kernel){.tile = builder.tile,
                       .column_count = plan->columns.count,
                       .output_count = plan->outputs.count,
                       .workspace_bytes = builder.starts[plan->network_call_count] *
                                          (size_t)emitter->target->level->vector_bytes,
                       .integrals = integrals,
                       .integral_count = plan->integral_count};
    EmittedKernel emitted = {.kernel = kernel, .forward = emit_forward_kernel(&builder)};
    emitted.gradient = gradient ? emit_reverse_kernel(&builder, false) : nullptr;
    emitted.jacobian = jacobian ? emit_reverse_kernel(&builder, true) : nullptr;
    ARENA_PUSH(emitter->arena, EmittedKernel, generator->kernels, generator->kernel_count) =
        emitted;
    return kernel;
}
