#include "backend/cpu/jit.h"

#include "backend/cpu/generate.h"
#include "backend/cpu/pointwise.h"
#include "backend/nvptx/module.h"
#include "support/clock.h"
#include "support/text.h"

#include <llvm-c/BitWriter.h>
#include <llvm-c/Error.h>
#include <llvm-c/LLJIT.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    DeviceRequest request;
    const DeviceModule *module;
} CachedDeviceModule;

struct Jit {
    KernelSource source;
    Arena arena;
    KernelSpec spec;
    const char *cpu;
    Target target;
    LLVMOrcLLJITRef lljit;
    const KernelSet **sets;
    int set_count, export_count;
    CachedDeviceModule *device_modules;
    int device_module_count;
    double seconds;
    ObjectCache *cache; // or nullptr
};

static bool check_llvm_error(LLVMErrorRef error, Diagnostics *diagnostics) {
    if (!error)
        return true;
    char *message = LLVMGetErrorMessage(error);
    report_error(diagnostics, (Span){0}, "LLVM: %s", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

static bool open_target(Jit *jit, Diagnostics *diagnostics) {
    return jit->target.machine || target_open(&jit->target, &jit->arena, jit->cpu, diagnostics);
}

static bool define_special_functions(Jit *jit, Diagnostics *diagnostics) {
    LLVMOrcCSymbolMapPair symbols[FUNCTION_COUNT];
    size_t count = 0;
    for (Function function = 0; function < FUNCTION_COUNT; function++) {
        SpecialFunction *special = function_get_special(function);
        if (special)
            symbols[count++] = (LLVMOrcCSymbolMapPair){
                LLVMOrcLLJITMangleAndIntern(
                    jit->lljit, arena_format(&jit->arena, "pdec_%s", function_name(function))),
                {(uintptr_t)special,
                 {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}}};
    }
    return check_llvm_error(LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit->lljit),
                                                  LLVMOrcAbsoluteSymbols(symbols, count)),
                            diagnostics);
}

static bool start_jit(Jit *jit, Diagnostics *diagnostics) {
    if (jit->lljit)
        return true;
    if (!open_target(jit, diagnostics))
        return false;
    if (!target_is_supported_by_host(&jit->target))
        return report_error(diagnostics, (Span){0}, "this machine cannot run code for %s",
                            jit->cpu);
    LLVMOrcDefinitionGeneratorRef math_symbols = nullptr;
    if (!check_llvm_error(LLVMOrcCreateLLJIT(&jit->lljit, nullptr), diagnostics) ||
        !check_llvm_error(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(
                              &math_symbols, jit->target.level->math_library, 0, nullptr, nullptr),
                          diagnostics))
        return false;
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit->lljit), math_symbols);
    return define_special_functions(jit, diagnostics);
}

// Gives `function` external linkage, and a name that is unique across this JIT's modules.
static void export_function(Jit *jit, const Emitter *emitter, Value function) {
    if (!function)
        return;
    size_t length = 0;
    const char *name = arena_format(emitter->arena, "%s.%d", LLVMGetValueName2(function, &length),
                                    jit->export_count++);
    LLVMSetValueName2(function, name, strlen(name));
    LLVMSetLinkage(function, LLVMExternalLinkage);
}

typedef void AnyFunction(void);

static AnyFunction *find_function(const Jit *jit, Value function, bool *ok,
                                  Diagnostics *diagnostics) {
    LLVMOrcExecutorAddress address = 0;
    size_t length = 0;
    if (function && *ok)
        *ok = check_llvm_error(
            LLVMOrcLLJITLookup(jit->lljit, &address, LLVMGetValueName2(function, &length)),
            diagnostics);
    return (AnyFunction *)address; // NOLINT(performance-no-int-to-ptr)
}

static LLVMMemoryBufferRef compile_with_cache(const Jit *jit, const Emitter *emitter,
                                              Diagnostics *diagnostics) {
    Text text;
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(emitter->module);
    fprintf(text_open(&text), "%s\n", jit->cpu ? jit->cpu : "");
    fwrite(LLVMGetBufferStart(bitcode), 1, LLVMGetBufferSize(bitcode), text.stream);
    LLVMDisposeMemoryBuffer(bitcode);
    const char *key = text_close(&text, emitter->arena);
    ObjectCache *cache = jit->cache;
    if (cache->key_length == text.length && memcmp(cache->key, key, text.length) == 0)
        return LLVMCreateMemoryBufferWithMemoryRangeCopy(cache->object, cache->object_length,
                                                         "cached");
    LLVMMemoryBufferRef object = generate_machine_code(emitter, LLVMObjectFile, diagnostics);
    if (object)
        object_cache_copy(cache, &(ObjectCache){.key = key,
                                                .key_length = text.length,
                                                .object = LLVMGetBufferStart(object),
                                                .object_length = LLVMGetBufferSize(object),
                                                .miss_count = cache->miss_count + 1});
    return object;
}

static bool add_object(const Jit *jit, LLVMMemoryBufferRef object, Diagnostics *diagnostics) {
    return object &&
           check_llvm_error(LLVMOrcLLJITAddObjectFile(
                                jit->lljit, LLVMOrcLLJITGetMainJITDylib(jit->lljit), object),
                            diagnostics);
}

static bool load_module(Jit *jit, const Emitter *emitter, const GeneratedModule *generated,
                        Diagnostics *diagnostics) {
    for (int i = 0; i < generated->kernel_count; i++) {
        export_function(jit, emitter, generated->kernels[i].forward);
        export_function(jit, emitter, generated->kernels[i].gradient);
        export_function(jit, emitter, generated->kernels[i].jacobian);
    }
    export_function(jit, emitter, generated->reduce_gradient);
    bool ok =
        add_object(jit, generate_machine_code(emitter, LLVMObjectFile, diagnostics), diagnostics);
    for (int i = 0; i < generated->kernel_count; i++) {
        EmittedKernel emitted = generated->kernels[i];
        emitted.kernel->forward =
            (KernelFunction *)find_function(jit, emitted.forward, &ok, diagnostics);
        emitted.kernel->gradient =
            (KernelFunction *)find_function(jit, emitted.gradient, &ok, diagnostics);
        emitted.kernel->jacobian =
            (KernelFunction *)find_function(jit, emitted.jacobian, &ok, diagnostics);
    }
    generated->set->reduce_gradient =
        (ReduceGradientFunction *)find_function(jit, generated->reduce_gradient, &ok, diagnostics);
    return ok;
}

static const KernelSet *get_kernels(KernelSource *source, KernelRequest request,
                                    Diagnostics *diagnostics) {
    Jit *jit = (Jit *)source;
    for (int i = 0; i < jit->set_count; i++)
        if (kernel_set_satisfies(jit->sets[i], request))
            return jit->sets[i];
    double start_time = clock_seconds();
    if (!start_jit(jit, diagnostics))
        return nullptr;
    Arena scratch = {0};
    Emitter emitter = emitter_open(&scratch, &jit->target, request.precision);
    GeneratedModule generated = {0};
    bool ok =
        generate_kernels(&emitter, &jit->arena, jit->spec, request, &generated, diagnostics) &&
        load_module(jit, &emitter, &generated, diagnostics);
    emitter_close(&emitter);
    arena_free(&scratch);
    jit->seconds += clock_seconds() - start_time;
    if (!ok)
        return nullptr;
    return ARENA_PUSH(&jit->arena, const KernelSet *, jit->sets, jit->set_count) = generated.set;
}

void jit_set_object_cache(Jit *jit, ObjectCache *cache) {
    jit->cache = cache;
}

bool jit_compile_pointwise(Jit *jit, const PatchLowering *lowering, Diagnostics *diagnostics) {
    double start_time = clock_seconds();
    if (!start_jit(jit, diagnostics))
        return false;
    Arena scratch = {0};
    Emitter emitter = emitter_open(&scratch, &jit->target, PRECISION_F64);
    Value *functions = ARENA_ARRAY(&scratch, Value, lowering->plan_count);
    PointwiseNumbers numbers = pointwise_declare_numbers(&emitter, lowering);
    export_function(jit, &emitter, numbers.global);
    for (int i = 0; i < lowering->plan_count; i++) {
        functions[i] = pointwise_emit(&emitter, &numbers, lowering->plans[i].outputs,
                                      lowering->problem->info->domain.axis_count, i);
        export_function(jit, &emitter, functions[i]);
    }
    bool ok = add_object(jit,
                         jit->cache ? compile_with_cache(jit, &emitter, diagnostics)
                                    : generate_machine_code(&emitter, LLVMObjectFile, diagnostics),
                         diagnostics);
    void *loaded_numbers = (void *)find_function(jit, numbers.global, &ok, diagnostics);
    if (ok)
        memcpy(loaded_numbers, numbers.values, numbers.count * sizeof *numbers.values);
    lowering->problem->unknowns->values = loaded_numbers;
    for (int i = 0; i < lowering->plan_count; i++)
        lowering->plans[i].kernel->function =
            (PointwiseFunction *)find_function(jit, functions[i], &ok, diagnostics);
    emitter_close(&emitter);
    arena_free(&scratch);
    jit->seconds += clock_seconds() - start_time;
    return ok;
}

static const DeviceModule *get_device_module(KernelSource *source, const DeviceRequest *request,
                                             Diagnostics *diagnostics) {
    Jit *jit = (Jit *)source;
    for (int i = 0; i < jit->device_module_count; i++)
        if (device_requests_equal(&jit->device_modules[i].request, request))
            return jit->device_modules[i].module;
    double start_time = clock_seconds();
    const DeviceModule *module =
        device_module_compile(&jit->arena, jit->spec.problem, request, diagnostics);
    jit->seconds += clock_seconds() - start_time;
    if (module)
        ARENA_PUSH(&jit->arena, CachedDeviceModule, jit->device_modules, jit->device_module_count) =
            (CachedDeviceModule){*request, module};
    return module;
}

Jit *jit_create_for_training(const Problem *problem, const char *cpu) {
    Arena arena = {0};
    Jit *jit = ARENA_NEW(&arena, Jit);
    jit->cpu = cpu ? arena_copy_string(&arena, cpu, strlen(cpu)) : nullptr;
    jit->source.get_kernels = get_kernels;
    jit->source.get_device_module = get_device_module;
    jit->spec.problem = problem;
    jit->arena = arena;
    return jit;
}

Jit *jit_create_for_values(const Problem *problem, const Expr *const *exprs, int count,
                           const char *cpu) {
    Jit *jit = jit_create_for_training(problem, cpu);
    jit->spec.exprs = ARENA_COPY(&jit->arena, const Expr *, exprs, count);
    jit->spec.expr_count = count;
    return jit;
}

Jit *jit_create_sibling(const Jit *jit, const Problem *problem) {
    Jit *sibling = jit_create_for_training(problem, jit->cpu);
    sibling->cache = jit->cache;
    return sibling;
}

KernelSource *jit_get_source(Jit *jit) {
    return &jit->source;
}

double jit_get_compile_seconds(const Jit *jit) {
    return jit->seconds;
}

void jit_free(Jit *jit) {
    if (!jit)
        return;
    if (jit->lljit)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(jit->lljit));
    target_close(&jit->target);
    Arena arena = jit->arena;
    arena_free(&arena);
}

static bool print_module(const Emitter *emitter, ListingFormat listing, FILE *stream,
                         Diagnostics *diagnostics) {
    if (listing == LISTING_LLVM) {
        char *text = LLVMPrintModuleToString(emitter->module);
        (void)fputs(text, stream);
        LLVMDisposeMessage(text);
        return true;
    }
    LLVMMemoryBufferRef text = generate_machine_code(emitter, LLVMAssemblyFile, diagnostics);
    if (!text)
        return false;
    (void)fwrite(LLVMGetBufferStart(text), 1, LLVMGetBufferSize(text), stream);
    LLVMDisposeMemoryBuffer(text);
    return true;
}

bool jit_print(Jit *jit, KernelRequest request, ListingFormat listing, FILE *stream,
               Diagnostics *diagnostics) {
    if (!open_target(jit, diagnostics))
        return false;
    Arena scratch = {0};
    Emitter emitter = emitter_open(&scratch, &jit->target, request.precision);
    GeneratedModule generated;
    bool ok = generate_kernels(&emitter, &scratch, jit->spec, request, &generated, diagnostics) &&
              print_module(&emitter, listing, stream, diagnostics);
    emitter_close(&emitter);
    arena_free(&scratch);
    return ok;
}
