#include "backend/llvm/target.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <pthread.h>
#include <string.h>

enum { X86_V1, X86_V2, X86_V3, X86_V4, ARM_NEON, NVPTX };

#define X86_TRIPLE "x86_64-pc-linux-gnu"
static const IsaLevel LEVELS[] = {
    [X86_V1] = {"x86-64", X86_TRIPLE, 16, 16, "_ZGVb", "libmvec.so.1"},
    [X86_V2] = {"x86-64-v2", X86_TRIPLE, 16, 16, "_ZGVb", "libmvec.so.1"},
    [X86_V3] = {"x86-64-v3", X86_TRIPLE, 32, 16, "_ZGVd", "libmvec.so.1"},
    [X86_V4] = {"x86-64-v4", X86_TRIPLE, 64, 32, "_ZGVe", "libmvec.so.1"},
    [ARM_NEON] = {"generic", "aarch64-unknown-linux-gnu", 16, 32, "_ZGVn", "libsleefgnuabi.so.3"},
    // The driver compiles this PTX for any GPU of compute capability 7.5 or later.
    [NVPTX] = {"sm_75", "nvptx64-nvidia-cuda", 16, 255, nullptr, nullptr},
};

// An allowlist, because LLVM aborts on an unknown CPU name.
static const struct {
    const char *name;
    int level;
} PROCESSORS[] = {
    {"x86-64", X86_V1},        {"x86-64-v2", X86_V2},      {"nehalem", X86_V2},
    {"westmere", X86_V2},      {"sandybridge", X86_V2},    {"ivybridge", X86_V2},
    {"x86-64-v3", X86_V3},     {"haswell", X86_V3},        {"broadwell", X86_V3},
    {"skylake", X86_V3},       {"alderlake", X86_V3},      {"raptorlake", X86_V3},
    {"meteorlake", X86_V3},    {"znver1", X86_V3},         {"znver2", X86_V3},
    {"znver3", X86_V3},        {"x86-64-v4", X86_V4},      {"skylake-avx512", X86_V4},
    {"cascadelake", X86_V4},   {"icelake-client", X86_V4}, {"icelake-server", X86_V4},
    {"tigerlake", X86_V4},     {"sapphirerapids", X86_V4}, {"emeraldrapids", X86_V4},
    {"graniterapids", X86_V4}, {"znver4", X86_V4},         {"znver5", X86_V4},
    {"cortex-a72", ARM_NEON},  {"cortex-a76", ARM_NEON},   {"neoverse-n1", ARM_NEON},
    {"neoverse-n2", ARM_NEON}, {"neoverse-v1", ARM_NEON},  {"neoverse-v2", ARM_NEON},
    {"apple-m1", ARM_NEON},
};

static int detect_host_level(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("x86-64-v4"))
        return X86_V4;
    if (__builtin_cpu_supports("x86-64-v3"))
        return X86_V3;
    return __builtin_cpu_supports("x86-64-v2") ? X86_V2 : X86_V1;
#else
    return ARM_NEON;
#endif
}

bool target_has_host_architecture(const Target *target) {
    return strcmp(target->level->triple, LEVELS[detect_host_level()].triple) == 0;
}

bool target_is_supported_by_host(const Target *target) {
    return target_has_host_architecture(target) && target->level <= &LEVELS[detect_host_level()];
}

int target_get_isa_generation(const Target *target) {
    return target->level <= &LEVELS[X86_V4] ? (int)(target->level - &LEVELS[X86_V1]) + 1 : 1;
}

void target_use_system_math(Target *target) {
    target->vector_math = target->level <= &LEVELS[X86_V4];
}

static void register_targets(void) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

static bool select_isa_level(Target *target, Arena *arena, const char *cpu,
                             Diagnostics *diagnostics) {
    if (!cpu || strcmp(cpu, "native") == 0) {
        char *name = LLVMGetHostCPUName();
        target->tune_cpu = arena_copy_string(arena, name, strlen(name));
        target->level = &LEVELS[detect_host_level()];
        LLVMDisposeMessage(name);
        return true;
    }
    const char *known = "native";
    for (size_t i = 0; i < COUNT_OF(PROCESSORS); i++) {
        if (strcmp(cpu, PROCESSORS[i].name) == 0) {
            target->tune_cpu = PROCESSORS[i].name;
            target->level = &LEVELS[PROCESSORS[i].level];
            return true;
        }
        known = arena_format(arena, "%s, %s", known, PROCESSORS[i].name);
    }
    return report_error(diagnostics, (Span){0}, "unknown processor '%s'; the choices are %s", cpu,
                        known);
}

static bool create_machine(Target *target, Diagnostics *diagnostics) {
    // LLVM's target registry is process-wide, and must be initialised once.
    static pthread_once_t registered = PTHREAD_ONCE_INIT;
    pthread_once(&registered, register_targets);

    LLVMTargetRef family = nullptr;
    char *message = nullptr;
    if (LLVMGetTargetFromTriple(target->level->triple, &family, &message)) {
        report_error(diagnostics, (Span){0}, "LLVM: %s", message);
        LLVMDisposeMessage(message);
        return false;
    }
    target->machine =
        LLVMCreateTargetMachine(family, target->level->triple, target->level->name, "",
                                LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall);
    return true;
}

bool target_open(Target *target, Arena *arena, const char *cpu, Diagnostics *diagnostics) {
    *target = (Target){.vector_math = true};
    return select_isa_level(target, arena, cpu, diagnostics) && create_machine(target, diagnostics);
}

bool target_open_nvptx(Target *target, Diagnostics *diagnostics) {
    *target =
        (Target){.level = &LEVELS[NVPTX], .approximate_division = true, .clamps_exponents = true};
    return create_machine(target, diagnostics);
}

void target_close(Target *target) {
    if (target->machine)
        LLVMDisposeTargetMachine(target->machine);
    target->machine = nullptr;
}

void function_add_attribute(LLVMValueRef function, const char *key, const char *value) {
    LLVMContextRef context = LLVMGetModuleContext(LLVMGetGlobalParent(function));
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            LLVMCreateStringAttribute(context, key, (unsigned)strlen(key), value,
                                                      (unsigned)strlen(value)));
}

void target_set_function_attributes(const Target *target, LLVMValueRef function) {
    if (target->level == &LEVELS[NVPTX])
        return;
    function_add_attribute(function, "target-cpu", target->level->name);
    function_add_attribute(function, "tune-cpu", target->tune_cpu);
    // Otherwise 512-bit arguments are split over two registers, which violates libmvec's ABI.
    function_add_attribute(function, "min-legal-vector-width", "512");
    function_add_attribute(function, "prefer-vector-width", "512");
}
