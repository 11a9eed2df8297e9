#include "backend/nvptx/module.h"

#include "backend/nvptx/elementwise.h"
#include "backend/nvptx/math_library.h"
#include "backend/nvptx/program.h"

enum { MAX_THREADS = 1024, MAX_NEURONS_PER_THREAD = 4 };

typedef struct {
    SweepContext context;
    const DeviceRequest *request;
    Packing packing;
    const Plan **plans; // null where a program is absent
    Program *programs;
    int program_count;
} ModuleGenerator;

static bool calls_special_function(Arena *arena, const Expr *const *roots, int count) {
    ExprList nodes = expr_nodes(arena, roots, count, false);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_CALL && function_get_special(nodes.items[i]->function))
            return true;
    return false;
}

// Integrals and special functions are implemented on the host.
static bool is_supported(const ModuleGenerator *generator, const Plan *plan) {
    Arena *arena = generator->context.emitter->arena;
    for (int i = 0; i < plan->network_call_count; i++) {
        const NetworkCall *call = &plan->network_calls[i];
        int input_count = generator->context.layout->networks[call->network].input_count;
        if (calls_special_function(arena, call->inputs, input_count * call->space->count))
            return false;
    }
    return plan->integral_count == 0 &&
           !calls_special_function(arena, plan->outputs.items, plan->outputs.count);
}

static bool add_plan(ModuleGenerator *generator, const Problem *problem, int program,
                     PlanRequest request, Diagnostics *diagnostics) {
    const Plan *plan = plan_create(generator->context.emitter->arena, problem,
                                   generator->context.layout, request, diagnostics);
    generator->plans[program] = plan && is_supported(generator, plan) ? plan : nullptr;
    return plan != nullptr;
}

static bool plan_programs(ModuleGenerator *generator, const Problem *problem,
                          Diagnostics *diagnostics) {
    const ProblemInfo *info = &problem->info;
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &info->terms[i];
        PlanRequest request = {problem->terms[i].residuals, term->output_count,
                               term->table ? term->table->extra_count : 0, true};
        if (!add_plan(generator, problem, i, request, diagnostics))
            return false;
    }
    if (!generator->request->kernels.jacobian)
        return true;
    const Expr **fields =
        ARENA_ARRAY(generator->context.emitter->arena, const Expr *, info->field_count);
    for (int i = 0; i < info->field_count; i++)
        fields[i] = problem_field(problem, i);
    ExprList state = problem->evolution.axis < 0 ? (ExprList){} : problem->evolution.state;
    return add_plan(generator, problem, info->term_count + DEVICE_PROGRAM_VALUES,
                    (PlanRequest){fields, info->field_count, 0, true}, diagnostics) &&
           (state.count == 0 ||
            add_plan(generator, problem, info->term_count + DEVICE_PROGRAM_STATE,
                     (PlanRequest){state.items, state.count, 0, true}, diagnostics));
}

static int find_max_channels(const ModuleGenerator *generator) {
    int channels = 1;
    for (int i = 0; i < generator->program_count; i++) {
        const Plan *plan = generator->plans[i];
        for (int call = 0; plan && call < plan->network_call_count; call++)
            if (plan->network_calls[call].space->count > channels)
                channels = plan->network_calls[call].space->count;
    }
    return channels;
}

static BlockShape make_block_shape(const ModuleGenerator *generator, int neurons, int columns) {
    int width = round_up(generator->context.layout->architecture.width, PACKING_MULTIPLE);
    int neuron_groups = width / neurons;
    int thread_count = width <= 64 ? 128 : 256;
    int point_groups = neuron_groups < thread_count ? thread_count / neuron_groups : 1;
    if (point_groups > 4)
        point_groups -= point_groups % 4;
    // A small register tile is bound by the latency of its weights, so it loads many rows at once.
    int unroll = neurons * columns <= 8 ? 16 : 8;
    if (neurons * columns <= 4)
        unroll = 64;
    return (BlockShape){neurons, columns, neuron_groups, point_groups, unroll};
}

// The largest register tile that fits, and that still gives each multiprocessor a block.
static BlockShape choose_block_shape(const ModuleGenerator *generator) {
    enum {
        MAX_TILE_BYTES = 128,
        MIN_COLUMNS = 4,
        MAX_COLUMNS = 8,
        MAX_FULL_REGISTER_THREADS = 256
    };
    const DeviceRequest *request = generator->request;
    int channels = find_max_channels(generator);
    int max_elements = MAX_TILE_BYTES / generator->context.emitter->real_bytes;
    int min_columns = channels > MIN_COLUMNS ? channels : MIN_COLUMNS;
    int neurons = MAX_NEURONS_PER_THREAD;
    int columns = channels > MAX_COLUMNS ? channels : MAX_COLUMNS;
    for (;;) {
        BlockShape shape = make_block_shape(generator, neurons, columns);
        size_t tile_points = (size_t)shape.point_groups * (size_t)(columns / channels);
        if (neurons * columns <= max_elements &&
            request->point_count >= tile_points * (size_t)request->multiprocessor_count)
            return shape;
        if (columns > min_columns)
            columns = min_columns;
        else if (neurons > 1 && 2 * shape.neuron_groups <= MAX_FULL_REGISTER_THREADS)
            neurons /= 2;
        else
            return shape;
    }
}

// Returns the shared memory of the largest program.
static size_t lay_out_programs(ModuleGenerator *generator, BlockShape shape) {
    size_t shared_bytes = 0;
    for (int i = 0; i < generator->program_count; i++) {
        if (!generator->plans[i])
            continue;
        generator->programs[i] =
            program_plan(&generator->context, &generator->packing, generator->plans[i], shape);
        if (generator->programs[i].shared_bytes > shared_bytes)
            shared_bytes = generator->programs[i].shared_bytes;
    }
    return shared_bytes;
}

static bool fit_programs(ModuleGenerator *generator, DeviceModule *module,
                         Diagnostics *diagnostics) {
    BlockShape shape = choose_block_shape(generator);
    size_t limit = generator->request->max_shared_bytes;
    while ((module->shared_bytes = lay_out_programs(generator, shape)) > limit &&
           shape.point_groups > 1)
        shape.point_groups /= 2;
    module->thread_count = block_shape_count_threads(shape);
    if (module->thread_count > MAX_THREADS)
        return report_error(diagnostics, (Span){}, "network width %d exceeds the GPU limit of %d",
                            generator->context.layout->architecture.width,
                            MAX_THREADS * MAX_NEURONS_PER_THREAD);
    if (module->shared_bytes > limit)
        return report_error(diagnostics, (Span){},
                            "one point with %d derivative channels at network width %d needs %zu "
                            "bytes of shared memory, and the GPU has %zu",
                            find_max_channels(generator),
                            generator->context.layout->architecture.width, module->shared_bytes,
                            limit);
    return true;
}

DeviceModule *device_module_generate(Emitter *emitter, Arena *result_arena, const Problem *problem,
                                     const DeviceRequest *request, Diagnostics *diagnostics) {
    const Layout *layout =
        layout_create(emitter->arena, &problem->info, request->kernels.architecture);
    int program_count = problem->info.term_count + DEVICE_EXTRA_PROGRAM_COUNT;
    DeviceModule *module = ARENA_NEW(result_arena, DeviceModule);
    ModuleGenerator generator = {
        .context = {.emitter = emitter, .graph = problem->graph, .layout = layout},
        .request = request,
        .packing = packing_create(emitter->arena, result_arena, layout, module),
        .plans = ARENA_ARRAY(emitter->arena, const Plan *, program_count),
        .programs = ARENA_ARRAY(emitter->arena, Program, program_count),
        .program_count = program_count};
    if (!plan_programs(&generator, problem, diagnostics) ||
        !fit_programs(&generator, module, diagnostics))
        return nullptr;
    int *tile_points = ARENA_ARRAY(result_arena, int, program_count);
    for (int i = 0; i < program_count; i++)
        tile_points[i] = generator.programs[i].tile_points;
    module->tile_points = tile_points;
    module->has_jacobian = request->kernels.jacobian;

    sweep_kernel_emit(&(SweepKernelSpec){&generator.context, &generator.packing, generator.programs,
                                         program_count, module->thread_count, module->partial_count,
                                         request->kernels.jacobian});
    elementwise_emit_kernels(emitter, layout, module->partial_count);
    if (graph_get_error(problem->graph)) {
        report_error(diagnostics, (Span){}, "%s", graph_get_error(problem->graph));
        graph_clear_error(problem->graph);
        return nullptr;
    }
    return math_library_link(emitter, diagnostics) ? module : nullptr;
}

const DeviceModule *device_module_compile(Arena *result_arena, const Problem *problem,
                                          const DeviceRequest *request, Diagnostics *diagnostics) {
    Target target;
    if (!target_open_nvptx(&target, diagnostics))
        return nullptr;
    Arena scratch = {};
    Emitter emitter = emitter_open(&scratch, &target, request->kernels.precision);
    DeviceModule *module =
        device_module_generate(&emitter, result_arena, problem, request, diagnostics);
    LLVMMemoryBufferRef text =
        module ? generate_machine_code(&emitter, LLVMAssemblyFile, diagnostics) : nullptr;
    if (text) {
        module->image =
            arena_copy_string(result_arena, LLVMGetBufferStart(text), LLVMGetBufferSize(text));
        LLVMDisposeMemoryBuffer(text);
    }
    emitter_close(&emitter);
    arena_free(&scratch);
    target_close(&target);
    return text ? module : nullptr;
}
