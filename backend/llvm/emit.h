// A thin layer over LLVM's builder: functions, counted loops, addresses and float arithmetic.
//
// The generators emit optimised IR directly; no optimisation pipeline runs before code generation.
#pragma once

#include "abi/settings.h"
#include "backend/llvm/target.h"

#include <llvm-c/Core.h>

typedef LLVMValueRef Value;

typedef struct {
    const double *values;
    Value global;
} EmittedTable;

typedef struct {
    Arena *arena;
    const Target *target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef pointer, index, f64;
    LLVMTypeRef real, vector; // in the networks' precision
    int real_bytes, lanes;
    EmittedTable *tables; // deduplicated lookup tables
    int table_count;
} Emitter;

Emitter emitter_open(Arena *arena, const Target *target, Precision precision);
void emitter_set_precision(Emitter *emitter, Precision precision);
void emitter_close(Emitter *emitter);

enum { MAX_ARGUMENTS = 10, MAX_LANES = 16 };

// A function under construction. routine_begin and routine_end may nest.
typedef struct {
    Value function;
    Value arguments[MAX_ARGUMENTS];
    LLVMBasicBlockRef saved_block;
} Routine;

// Begins an internal void function. `signature` has a 'p' for each noalias pointer, an 'i' for
// each index, and a digit for each pointer into that address space. Functions are memoised by name:
// if it exists, this sets `function` and returns false.
bool routine_begin(Emitter *emitter, Routine *routine, const char *signature, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));
Value routine_end(Emitter *emitter, const Routine *routine);

// `position` is LLVMAttributeFunctionIndex, or 1 + the index of a parameter.
void emit_enum_attribute(const Emitter *emitter, Value function, int position, const char *name);

// A new basic block in the current function.
LLVMBasicBlockRef emit_append_block(const Emitter *emitter);

// Takes as many arguments as the function has parameters.
Value emit_call(Emitter *emitter, Value function, Value *arguments);

// Calls an external function or intrinsic, declaring it on first use.
Value emit_named_call(Emitter *emitter, const char *name, LLVMTypeRef result, Value *arguments,
                      unsigned count);

// A loop whose body runs at least once, for index = 0, 1, ..., count - 1.
typedef struct {
    Value index, count;
    LLVMBasicBlockRef before, body;
} Loop;

Loop loop_begin(Emitter *emitter, int count);
Loop loop_begin_dynamic(Emitter *emitter, Value count);
void loop_end(Emitter *emitter, Loop loop);

// A loop-carried value. Add it at the start of the body, and set its next value at the end.
Value loop_add_phi(Emitter *emitter, Loop loop, Value initial);
void loop_set_phi_next(Emitter *emitter, Value phi, Value next);

Value emit_index(const Emitter *emitter, size_t number);

// Splatted if `type` is a vector.
Value emit_float_constant(LLVMTypeRef type, double number);
Value emit_splat(Emitter *emitter, Value scalar, int lanes);
Value emit_shuffle(Emitter *emitter, Value a, Value b, const int *indices, int count);

// `base` advanced by `count`, or by index * stride, elements of `type`.
Value emit_offset(Emitter *emitter, LLVMTypeRef type, Value base, size_t count);
Value emit_strided_offset(Emitter *emitter, LLVMTypeRef type, Value base, Value index,
                          size_t stride);

// These assume only scalar alignment.
Value emit_load(Emitter *emitter, LLVMTypeRef type, Value base, size_t item);
void emit_store(Emitter *emitter, Value value, Value base, size_t item);
void emit_accumulate(Emitter *emitter, Value value, Value base, size_t item);

// These allow contraction into a fused multiply-add.
Value emit_add(Emitter *emitter, Value a, Value b);
Value emit_multiply(Emitter *emitter, Value a, Value b);

// Casts each lane to float or double.
Value emit_convert(Emitter *emitter, Value vector, LLVMTypeRef lane_type);

void emit_zero_fill(Emitter *emitter, Value base, size_t bytes);

// A private constant global, initialised with `contents` or `bytes`.
Value emit_global_constant(Emitter *emitter, const char *name, Value contents);
Value emit_global_bytes(Emitter *emitter, const char *name, const void *bytes, size_t count);

// The caller disposes of the buffer. null after reporting an error.
LLVMMemoryBufferRef generate_machine_code(const Emitter *emitter, LLVMCodeGenFileType type,
                                          Diagnostics *diagnostics);
