#include "tests/backend/nvptx/emulated_kernel.h"

#include "tests/testing.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum {
    MAX_THREADS = 1024,
    STACK_BYTES = 1 << 17,
    MAX_SHARED_BYTES = 256 << 10,
    CANARY_BYTES = 256,
};

// Structures of this size are passed in memory, so the largest serves for every kernel.
typedef void KernelEntry(SweepArguments arguments);

struct EmulatedKernel {
    KernelEntry *entry;
    DeviceKernel kind;
};

struct EmulatedModule {
    EmulatedModule *next;
    char *ir;
    LLVMOrcLLJITRef jit;
    EmulatedKernel kernels[DEVICE_KERNEL_COUNT];
};

alignas(16) static unsigned char shared_memory[MAX_SHARED_BYTES + CANARY_BYTES];

// The buffer of __builtin_setjmp, which unlike swapcontext makes no system call.
typedef struct {
    void *words[5];
} Continuation;

// The launch in progress, and the coroutines, which serve every launch.
static struct {
    KernelEntry *entry;
    SweepArguments arguments;
    unsigned block_index, thread_index, finished_count, coroutine_count;
    Continuation scheduler, threads[MAX_THREADS];
} launch;

static unsigned get_thread_index(void) {
    return launch.thread_index;
}

static unsigned get_block_index(void) {
    return launch.block_index;
}

// A switch clobbers registers and memory, which interprocedural analysis would not see.
// AddressSanitizer does not know of the coroutines' stacks.
#if __has_c_attribute(gnu::noipa)
#define SWITCHES_STACKS [[gnu::noipa, gnu::no_sanitize("address")]]
#else
#define SWITCHES_STACKS [[gnu::noinline, gnu::no_sanitize("address")]]
#endif

SWITCHES_STACKS static void resume(Continuation *target) {
    __builtin_longjmp(target->words, 1);
}

SWITCHES_STACKS static void switch_to(Continuation *current, Continuation *target) {
    if (__builtin_setjmp(current->words) == 0)
        resume(target);
}

SWITCHES_STACKS static void wait_at_barrier([[maybe_unused]] int barrier_id) {
    switch_to(&launch.threads[launch.thread_index], &launch.scheduler);
}

SWITCHES_STACKS static void run_coroutine(void) {
    for (;;) {
        wait_at_barrier(0);
        launch.entry(launch.arguments);
        launch.finished_count++;
    }
}

SWITCHES_STACKS static void start_coroutine(void) {
    alignas(16) static unsigned char stacks[MAX_THREADS][STACK_BYTES];
    static ucontext_t context;
    launch.thread_index = launch.coroutine_count++;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stacks[launch.thread_index], .ss_size = STACK_BYTES};
    makecontext(&context, run_coroutine, 0);
    if (__builtin_setjmp(launch.scheduler.words) == 0)
        setcontext(&context);
}

static void run_block(unsigned thread_count) {
    launch.finished_count = 0;
    bool is_descending = launch.block_index % 2;
    while (launch.finished_count == 0)
        for (unsigned i = 0; i < thread_count; i++) {
            launch.thread_index = is_descending ? thread_count - 1 - i : i;
            switch_to(&launch.scheduler, &launch.threads[launch.thread_index]);
        }
    assert_int_equal(launch.finished_count, thread_count); // else a barrier is divergent
}

void emulated_kernel_launch(const EmulatedKernel *kernel, unsigned block_count,
                            unsigned thread_count, size_t shared_bytes, const void *arguments) {
    static const size_t ARGUMENT_BYTES[] = {sizeof(SweepArguments), sizeof(ReductionArguments),
                                            sizeof(UpdateArguments), sizeof(RowNormArguments)};
    assert_in_range(thread_count, 1, MAX_THREADS);
    assert_in_range(shared_bytes, 0, MAX_SHARED_BYTES);
    launch.entry = kernel->entry;
    memcpy(&launch.arguments, arguments, ARGUMENT_BYTES[kernel->kind]);
    while (launch.coroutine_count < thread_count)
        start_coroutine();
    for (launch.block_index = 0; launch.block_index < block_count; launch.block_index++) {
        memset(shared_memory, 0xFF, shared_bytes + CANARY_BYTES);
        run_block(thread_count);
        for (size_t i = 0; i < CANARY_BYTES; i++)
            assert_int_equal(shared_memory[shared_bytes + i], 0xFF);
    }
}

DeviceKernel emulated_kernel_get_kind(const EmulatedKernel *kernel) {
    return kernel->kind;
}

static void replace_by_address(LLVMValueRef global, uintptr_t address) {
    if (!global)
        return;
    LLVMContextRef context = LLVMGetModuleContext(LLVMGetGlobalParent(global));
    LLVMValueRef number = LLVMConstInt(LLVMInt64TypeInContext(context), address, false);
    LLVMReplaceAllUsesWith(global, LLVMConstIntToPtr(number, LLVMTypeOf(global)));
}

static void retarget_to_host(LLVMModuleRef module, LLVMTargetMachineRef machine,
                             const char *triple) {
    LLVMSetTarget(module, triple);
    LLVMTargetDataRef data_layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(module, data_layout);
    LLVMDisposeTargetData(data_layout);
    replace_by_address(LLVMGetNamedFunction(module, "llvm.nvvm.read.ptx.sreg.tid.x"),
                       (uintptr_t)get_thread_index);
    replace_by_address(LLVMGetNamedFunction(module, "llvm.nvvm.read.ptx.sreg.ctaid.x"),
                       (uintptr_t)get_block_index);
    replace_by_address(LLVMGetNamedFunction(module, "llvm.nvvm.barrier.cta.sync.aligned.all"),
                       (uintptr_t)wait_at_barrier);
    replace_by_address(LLVMGetNamedGlobal(module, "shared_memory"), (uintptr_t)shared_memory);
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
        LLVMSetFunctionCallConv(f, LLVMCCallConv);
        LLVMRemoveStringAttributeAtIndex(f, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                                         "target-features", strlen("target-features"));
    }
}

static LLVMMemoryBufferRef compile_for_host(LLVMModuleRef module, const char *triple) {
    LLVMTargetRef target = nullptr;
    char *message = nullptr;
    assert_false(LLVMGetTargetFromTriple(triple, &target, &message));
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple, "", "", LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall);
    retarget_to_host(module, machine, triple);
    LLVMMemoryBufferRef object = nullptr;
    assert_false(
        LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object));
    LLVMDisposeTargetMachine(machine);
    return object;
}

EmulatedModule *emulated_module_load(const char *ir) {
    static EmulatedModule *loaded;
    for (EmulatedModule *module = loaded; module; module = module->next)
        if (strcmp(module->ir, ir) == 0)
            return module;
    EmulatedModule *result = malloc(sizeof *result);
    assert_non_null(result);
    *result = (EmulatedModule){.next = loaded, .ir = strdup(ir)};
    loaded = result;
    LLVMContextRef context = LLVMContextCreate();
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(ir, strlen(ir), "image", true);
    LLVMModuleRef module = nullptr;
    char *message = nullptr;
    assert_false(LLVMParseIRInContext2(context, text, &module, &message));
    LLVMDisposeMemoryBuffer(text);
    assert_null(LLVMOrcCreateLLJIT(&result->jit, nullptr));
    assert_null(LLVMOrcLLJITAddObjectFile(
        result->jit, LLVMOrcLLJITGetMainJITDylib(result->jit),
        compile_for_host(module, LLVMOrcLLJITGetTripleString(result->jit))));
    for (DeviceKernel kind = 0; kind < DEVICE_KERNEL_COUNT; kind++) {
        const char *name = device_kernel_get_name(kind);
        LLVMOrcExecutorAddress address = 0;
        assert_null(LLVMOrcLLJITLookup(result->jit, &address, name));
        result->kernels[kind] =
            (EmulatedKernel){(KernelEntry *)address, // NOLINT(performance-no-int-to-ptr)
                             kind};
    }
    LLVMDisposeModule(module);
    LLVMContextDispose(context);
    return result;
}

EmulatedKernel *emulated_module_find_kernel(EmulatedModule *module, const char *name) {
    for (DeviceKernel kind = 0; kind < DEVICE_KERNEL_COUNT; kind++)
        if (strcmp(name, device_kernel_get_name(kind)) == 0)
            return &module->kernels[kind];
    return nullptr;
}
