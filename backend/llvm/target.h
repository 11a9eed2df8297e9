// Instruction set levels and LLVM target machines.
#pragma once

#include "support/diagnostics.h"

#include <llvm-c/TargetMachine.h>

// An instruction set level. It bounds the instructions used, independently of the tuning.
typedef struct {
    const char *name; // LLVM's CPU name
    const char *triple;
    int vector_bytes, registers;
    const char *vector_abi;   // name prefix of the vector function ABI
    const char *math_library; // soname of the vector math library
} IsaLevel;

typedef struct {
    const IsaLevel *level;
    const char *tune_cpu;
    bool vector_math;          // otherwise each lane calls the C library
    bool approximate_division; // in the float32 tanh, to 2 ulp
    bool clamps_exponents;     // libclc's pow returns Inf in place of 0 for huge exponents
    LLVMTargetMachineRef machine;
} Target;

// `cpu` is a processor's name, or null for the host. False after reporting an error.
bool target_open(Target *target, Arena *arena, const char *cpu, Diagnostics *diagnostics);
bool target_open_nvptx(Target *target, Diagnostics *diagnostics);
void target_close(Target *target);

bool target_has_host_architecture(const Target *target);
bool target_is_supported_by_host(const Target *target);

// The level's 1-based index within its architecture: 3 for x86-64-v3.
int target_get_isa_generation(const Target *target);

// Restricts math calls to those that `-lm` resolves.
void target_use_system_math(Target *target);

// Sets the CPU attributes that enable the level's full vector width.
void target_set_function_attributes(const Target *target, LLVMValueRef function);

void function_add_attribute(LLVMValueRef function, const char *key, const char *value);
