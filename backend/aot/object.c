#include "backend/aot/object.h"

#include "backend/aot/constant_builder.h"
#include "backend/aot/constant_data.h"
#include "backend/aot/link.h"

#include <string.h>

typedef struct {
    Emitter *emitter;
    ConstantCache cache;
    const ObjectSpec *spec;
    Diagnostics *diagnostics;
    bool failed;
    int part_count;
    Value last_function; // of the parts so far
} ObjectBuilder;

// Routine names are unique only within one kernel request, so those of a finished request get a
// prefix.
static void finish_part(ObjectBuilder *builder) {
    Emitter *emitter = builder->emitter;
    for (Value function = builder->last_function ? LLVMGetNextFunction(builder->last_function)
                                                 : LLVMGetFirstFunction(emitter->module);
         function; function = LLVMGetNextFunction(function)) {
        builder->last_function = function;
        if (LLVMIsDeclaration(function))
            continue;
        size_t length = 0;
        const char *name = arena_format(emitter->arena, "part%d.%s", builder->part_count,
                                        LLVMGetValueName2(function, &length));
        LLVMSetValueName2(function, name, strlen(name));
    }
    builder->part_count++;
}

static bool generate_part(ObjectBuilder *builder, KernelSpec spec, KernelRequest request,
                          GeneratedModule *generated) {
    Emitter *emitter = builder->emitter;
    emitter_set_precision(emitter, request.precision);
    builder->failed = builder->failed || !generate_kernels(emitter, emitter->arena, spec, request,
                                                           generated, builder->diagnostics);
    emitter_set_precision(emitter, PRECISION_F64);
    finish_part(builder);
    return !builder->failed;
}

// A kernel without network calls: the caller supplies the field values.
static Value embed_residual_kernel(ObjectBuilder *builder, const ResidualExport *residual,
                                   int output_count) {
    if (residual->skip_reason)
        return nullptr;
    KernelGenerator writer = {.context.emitter = builder->emitter,
                              .result_arena = builder->emitter->arena};
    Plan plan = {.columns = residual->columns, .outputs = {residual->outputs.items, output_count}};
    const Kernel *kernel = kernel_generate(&writer, &plan, "residual", false, false);
    finish_part(builder);
    return embed_kernel(&builder->cache, &(GeneratedModule){.kernels = writer.kernels}, kernel);
}

static Value embed_residual_kernels(ObjectBuilder *builder) {
    const ProblemInfo *info = &builder->spec->problem->info;
    const ObjectKernels *terms =
        ARENA_ARRAY(builder->emitter->arena, ObjectKernels, info->term_count);
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(builder->emitter, terms, info->term_count);
    for (int i = 0; i < info->term_count; i++) {
        const ResidualExport *residual = &builder->spec->residuals[i];
        constant_builder_set_pointer(
            &constant, &terms[i].values,
            embed_residual_kernel(builder, residual, info->terms[i].output_count));
        constant_builder_set_pointer(
            &constant, &terms[i].values_and_gradients,
            embed_residual_kernel(builder, residual, residual->outputs.count));
    }
    return constant_builder_finish(&constant);
}

static Value embed_values_kernel(ObjectBuilder *builder, KernelSpec kernel_spec) {
    const ObjectSpec *spec = builder->spec;
    Architecture architecture = object_has_network(spec) ? spec->solution->layout->architecture
                                                         : spec->requests[0].architecture;
    GeneratedModule generated;
    if (!generate_part(builder, kernel_spec,
                       (KernelRequest){architecture, PRECISION_F64, false, false}, &generated))
        return nullptr;
    return embed_kernel(&builder->cache, &generated, generated.set->values);
}

static void embed_field_kernels(ObjectBuilder *builder, ConstantBuilder *constant,
                                const ObjectContents *contents) {
    const Problem *problem = builder->spec->problem;
    int fields = problem->info.field_count, axes = problem->info.domain.axis_count;
    int count = fields * (1 + axes);
    const Expr **exprs = ARENA_ARRAY(builder->emitter->arena, const Expr *, count);
    for (int field = 0; field < fields; field++) {
        exprs[field] = problem_field(problem, field);
        for (int axis = 0; axis < axes; axis++)
            exprs[fields + field * axes + axis] =
                expr_partial(problem->graph, exprs[field], partial_along((Partial){0}, axis));
    }
    constant_builder_set_pointer(
        constant, &contents->fields.values,
        embed_values_kernel(builder, (KernelSpec){problem, exprs, fields, false}));
    constant_builder_set_pointer(
        constant, &contents->fields.small_tile_values,
        embed_values_kernel(builder, (KernelSpec){problem, exprs, fields, true}));
    constant_builder_set_pointer(
        constant, &contents->fields.values_and_gradients,
        embed_values_kernel(builder, (KernelSpec){problem, exprs, count, false}));
}

static Value embed_training_sets(ObjectBuilder *builder) {
    const ObjectSpec *spec = builder->spec;
    const KernelSet **sets =
        ARENA_ARRAY(builder->emitter->arena, const KernelSet *, spec->request_count);
    ConstantBuilder constant = constant_builder_begin(
        builder->emitter, sets, (size_t)spec->request_count, sizeof(KernelSet *));
    GeneratedModule generated;
    for (int i = 0; i < spec->request_count; i++)
        if (generate_part(builder, (KernelSpec){.problem = spec->problem}, spec->requests[i],
                          &generated))
            constant_builder_set_pointer(
                &constant, &sets[i],
                embed_kernel_set(&builder->cache, &generated, spec->problem->info.term_count));
    return constant_builder_finish(&constant);
}

static Value embed_training(ObjectBuilder *builder, Value start) {
    Emitter *emitter = builder->emitter;
    ProblemInfo info = builder->spec->problem->info;
    info.settings = builder->spec->settings;
    ObjectTraining *training = ARENA_NEW(emitter->arena, ObjectTraining);
    training->abi = PDEC_ABI;
    training->set_count = builder->spec->request_count;
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(emitter, training, 1);
    constant_builder_set_pointer(&constant, &training->info,
                                 embed_problem_info(&builder->cache, &info));
    constant_builder_set_pointer(&constant, &training->sets, embed_training_sets(builder));
    constant_builder_set_pointer(&constant, &training->start, start);
    // Only its address is taken here, so its type does not matter.
    constant_builder_set_pointer(
        &constant, &training->evaluate,
        LLVMAddFunction(emitter->module, "pdec_evaluate_fields",
                        LLVMFunctionType(emitter->index, nullptr, 0, false)));
    return constant_builder_finish(&constant);
}

static void embed_params(Emitter *emitter, ConstantBuilder *constant,
                         const ObjectContents *contents, const Param *params) {
    double *values = ARENA_ARRAY(emitter->arena, double, contents->param_count);
    bool *fixed = ARENA_ARRAY(emitter->arena, bool, contents->param_count);
    for (int i = 0; i < contents->param_count; i++) {
        values[i] = params[i].value;
        fixed[i] = params[i].structural;
    }
    constant_builder_set_pointer(constant, &contents->params,
                                 CONSTANT_FROM_ARRAY(emitter, values, contents->param_count));
    constant_builder_set_pointer(constant, &contents->fixed,
                                 CONSTANT_FROM_ARRAY(emitter, fixed, contents->param_count));
}

static void write_contents(ObjectBuilder *builder) {
    Emitter *emitter = builder->emitter;
    const ObjectSpec *spec = builder->spec;
    const ProblemInfo *info = &spec->problem->info;
    ObjectContents *contents = ARENA_NEW(emitter->arena, ObjectContents);
    contents->generation = target_get_isa_generation(emitter->target);
    contents->param_count = spec->problem->param_count;
    contents->field_count = info->field_count;
    contents->term_count = info->term_count;
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(emitter, contents, 1);
    constant_builder_set_pointer(&constant, &contents->description,
                                 constant_from_string(emitter, spec->description));
    constant_builder_set_pointer(&constant, &contents->domain,
                                 embed_domain(&builder->cache, &info->domain));
    constant_builder_set_pointer(&constant, &contents->field_declarations,
                                 embed_fields(&builder->cache, info));
    embed_params(emitter, &constant, contents, spec->problem->params);
    constant_builder_set_pointer(&constant, &contents->terms, embed_residual_kernels(builder));
    Value solution =
        spec->solution ? embed_solution(&builder->cache, info, spec->solution) : nullptr;
    constant_builder_set_pointer(&constant, &contents->solution, solution);
    if (spec->request_count > 0)
        constant_builder_set_pointer(
            &constant, &contents->training,
            embed_training(builder, object_has_network(spec) ? solution : nullptr));
    if (object_has_network(spec) || spec->request_count > 0)
        embed_field_kernels(builder, &constant, contents);
    Value global = constant_builder_finish(&constant);
    LLVMSetValueName2(global, "pdec_contents", strlen("pdec_contents"));
    LLVMSetLinkage(global, LLVMExternalLinkage);
    LLVMSetVisibility(global, LLVMHiddenVisibility);
}

static LLVMMemoryBufferRef compile_object_file(const Target *target, const ObjectSpec *spec,
                                               Diagnostics *diagnostics) {
    Arena scratch = {0};
    Emitter emitter = emitter_open(&scratch, target, PRECISION_F64);
    ObjectBuilder builder = {
        .emitter = &emitter, .cache.emitter = &emitter, .spec = spec, .diagnostics = diagnostics};
    write_contents(&builder);
    LLVMMemoryBufferRef code =
        builder.failed ? nullptr : generate_machine_code(&emitter, LLVMObjectFile, diagnostics);
    emitter_close(&emitter);
    arena_free(&scratch);
    return code;
}

const Source *object_build(Arena *arena, const ObjectSpec *spec, Diagnostics *diagnostics) {
    Target target;
    if (!target_open(&target, arena, spec->cpu, diagnostics))
        return nullptr;
    target_use_system_math(&target);
    const char *compiler = link_find_compiler(&target, diagnostics);
    LLVMMemoryBufferRef code = compiler ? compile_object_file(&target, spec, diagnostics) : nullptr;
    target_close(&target);
    if (!code)
        return nullptr;
    const ProblemInfo *info = &spec->problem->info;
    bool has_shapes = info->domain.shape != nullptr;
    for (int i = 0; i < info->field_count; i++)
        has_shapes |= info->fields[i].region != nullptr;
    LinkOptions options = {compiler,
                           spec->name,
                           {"kernels.o", LLVMGetBufferStart(code), LLVMGetBufferSize(code)},
                           spec->solution != nullptr,
                           spec->request_count > 0,
                           spec->solution && spec->problem->info.eigenproblem.mode_count > 0,
                           spec->solution && spec->solution->patches,
                           spec->solution && spec->solution->family,
                           has_shapes};
    const Source *object = link_object(arena, &options, diagnostics);
    LLVMDisposeMemoryBuffer(code);
    return object;
}
