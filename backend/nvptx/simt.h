// GPU primitives over the emitter: kernels, thread indices, barriers, branches and aligned
// accesses.
#pragma once

#include "abi/device_kernels.h"
#include "backend/llvm/emit.h"

enum { ADDRESS_SPACE_GLOBAL = 1, ADDRESS_SPACE_SHARED = 3, ADDRESS_SPACE_LOCAL = 5 };

// Begins a kernel for blocks of `thread_count`. arguments[0] points to its argument structure.
Routine simt_begin_kernel(Emitter *emitter, DeviceKernel kernel, size_t argument_bytes,
                          int thread_count);

// A member of an argument structure: an index, a double or a global pointer.
Value simt_load_member(Emitter *emitter, LLVMTypeRef type, Value structure, size_t offset);
LLVMTypeRef simt_get_global_pointer_type(const Emitter *emitter);

#define LOAD_INDEX(emitter, structure, Type, member)                                               \
    simt_load_member(emitter, (emitter)->index, structure, offsetof(Type, member))
#define LOAD_DOUBLE(emitter, structure, Type, member)                                              \
    simt_load_member(emitter, (emitter)->f64, structure, offsetof(Type, member))
#define LOAD_ADDRESS(emitter, structure, Type, member)                                             \
    simt_load_member(emitter, simt_get_global_pointer_type(emitter), structure,                    \
                     offsetof(Type, member))

Value simt_get_thread_index(Emitter *emitter);
Value simt_get_block_index(Emitter *emitter);
void simt_emit_barrier(Emitter *emitter);

// The block's dynamic shared memory, advanced by `byte_offset`.
Value simt_get_shared_memory(Emitter *emitter, size_t byte_offset);

Value index_add(Emitter *emitter, Value a, Value b);
Value index_multiply(Emitter *emitter, Value a, Value b);
Value index_scale(Emitter *emitter, Value index, size_t factor);
Value index_compare(Emitter *emitter, LLVMIntPredicate predicate, Value a, Value b);

typedef struct {
    Value quotient, remainder;
} IndexDivision;

// Both operands must be below 2^32.
IndexDivision index_divide(Emitter *emitter, Value index, Value divisor);

// The address of element `index` of an array of `type`.
Value simt_get_element(Emitter *emitter, LLVMTypeRef type, Value base, Value index);
Value simt_load_element(Emitter *emitter, LLVMTypeRef type, Value array, Value index);
void simt_store_element(Emitter *emitter, Value value, Value array, Value index);

// These access `base` + `offset` reals, which must be aligned to min(16, the vector's size) bytes.
Value simt_load_vector(Emitter *emitter, int lanes, Value base, size_t offset);
void simt_store_vector(Emitter *emitter, Value vector, Value base, size_t offset);

// The same load, from global memory that the kernel does not write.
Value simt_load_constant_vector(Emitter *emitter, int lanes, Value base, size_t offset);

// `if (condition) { ... }`. The result is the block that follows.
LLVMBasicBlockRef branch_begin(Emitter *emitter, Value condition);
void branch_end(Emitter *emitter, LLVMBasicBlockRef after);

// for (index = first; index < end; index += step)
typedef struct {
    Value index, step, end;
    LLVMBasicBlockRef body, after;
} StridedLoop;

StridedLoop strided_loop_begin(Emitter *emitter, Value first, Value end, Value step);
void strided_loop_end(Emitter *emitter, StridedLoop loop);

// Distributes `count` items over the `thread_count` threads of a block.
StridedLoop block_loop_begin(Emitter *emitter, int count, int thread_count);

// Replaces `values` by loop-carried values that start from them, and returns the phis. Pass those
// to loop_end_with_phis, with the values for the next iteration.
Value *loop_add_phis(Emitter *emitter, Loop loop, Value *values, int count);
void loop_end_with_phis(Emitter *emitter, Loop loop, const Value *phis, const Value *values,
                        int count);
