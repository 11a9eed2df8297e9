#include "backend/nvptx/simt.h"

#include <string.h>

enum { MAX_ALIGNMENT = 16 };

static unsigned get_attribute_kind(const char *name) {
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

Routine simt_begin_kernel(Emitter *emitter, DeviceKernel kernel, size_t argument_bytes,
                          int thread_count) {
    Routine routine;
    routine_begin(emitter, &routine, "0", "%s", device_kernel_get_name(kernel));
    Value function = routine.function;
    LLVMSetLinkage(function, LLVMExternalLinkage);
    LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
    LLVMTypeRef structure = LLVMArrayType2(emitter->index, argument_bytes / sizeof(uint64_t));
    LLVMAddAttributeAtIndex(
        function, 1,
        LLVMCreateTypeAttribute(emitter->context, get_attribute_kind("byval"), structure));
    LLVMAddAttributeAtIndex(
        function, 1,
        LLVMCreateEnumAttribute(emitter->context, get_attribute_kind("align"), sizeof(uint64_t)));
    function_add_attribute(function, "nvvm.maxntid",
                           arena_format(emitter->arena, "%d", thread_count));
    function_add_attribute(function, "nvvm.minctasm", "1");
    return routine;
}

Value simt_load_member(Emitter *emitter, LLVMTypeRef type, Value structure, size_t offset) {
    return emit_load(emitter, type, structure, offset / sizeof(uint64_t));
}

LLVMTypeRef simt_get_global_pointer_type(const Emitter *emitter) {
    return LLVMPointerTypeInContext(emitter->context, ADDRESS_SPACE_GLOBAL);
}

static Value read_special_register(Emitter *emitter, const char *intrinsic) {
    Value value =
        emit_named_call(emitter, intrinsic, LLVMInt32TypeInContext(emitter->context), nullptr, 0);
    return LLVMBuildZExt(emitter->builder, value, emitter->index, "");
}

Value simt_get_thread_index(Emitter *emitter) {
    return read_special_register(emitter, "llvm.nvvm.read.ptx.sreg.tid.x");
}

Value simt_get_block_index(Emitter *emitter) {
    return read_special_register(emitter, "llvm.nvvm.read.ptx.sreg.ctaid.x");
}

void simt_emit_barrier(Emitter *emitter) {
    Value barrier_id = LLVMConstNull(LLVMInt32TypeInContext(emitter->context));
    emit_named_call(emitter, "llvm.nvvm.barrier.cta.sync.aligned.all",
                    LLVMVoidTypeInContext(emitter->context), &barrier_id, 1);
    emit_enum_attribute(emitter, LLVMGetBasicBlockParent(LLVMGetInsertBlock(emitter->builder)),
                        LLVMAttributeFunctionIndex, "convergent");
}

Value simt_get_shared_memory(Emitter *emitter, size_t byte_offset) {
    static const char NAME[] = "shared_memory";
    LLVMTypeRef byte = LLVMInt8TypeInContext(emitter->context);
    Value global = LLVMGetNamedGlobal(emitter->module, NAME);
    if (!global) {
        global = LLVMAddGlobalInAddressSpace(emitter->module, LLVMArrayType2(byte, 0), NAME,
                                             ADDRESS_SPACE_SHARED);
        LLVMSetAlignment(global, MAX_ALIGNMENT);
    }
    return emit_offset(emitter, byte, global, byte_offset);
}

Value index_add(Emitter *emitter, Value a, Value b) {
    return LLVMBuildAdd(emitter->builder, a, b, "");
}

Value index_multiply(Emitter *emitter, Value a, Value b) {
    return LLVMBuildMul(emitter->builder, a, b, "");
}

Value index_scale(Emitter *emitter, Value index, size_t factor) {
    return index_multiply(emitter, index, emit_index(emitter, factor));
}

Value index_compare(Emitter *emitter, LLVMIntPredicate predicate, Value a, Value b) {
    return LLVMBuildICmp(emitter->builder, predicate, a, b, "");
}

IndexDivision index_divide(Emitter *emitter, Value index, Value divisor) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef i32 = LLVMInt32TypeInContext(emitter->context);
    Value a = LLVMBuildTrunc(builder, index, i32, "");
    Value b = LLVMBuildTrunc(builder, divisor, i32, "");
    Value quotient = LLVMBuildUDiv(builder, a, b, "");
    Value remainder = LLVMBuildSub(builder, a, LLVMBuildMul(builder, quotient, b, ""), "");
    return (IndexDivision){LLVMBuildZExt(builder, quotient, emitter->index, ""),
                           LLVMBuildZExt(builder, remainder, emitter->index, "")};
}

Value simt_get_element(Emitter *emitter, LLVMTypeRef type, Value base, Value index) {
    return LLVMBuildInBoundsGEP2(emitter->builder, type, base, &index, 1, "");
}

static void align_access(const Emitter *emitter, Value access, LLVMTypeRef vector) {
    unsigned bytes = LLVMGetVectorSize(vector) * (unsigned)emitter->real_bytes;
    LLVMSetAlignment(access, bytes < MAX_ALIGNMENT ? bytes : MAX_ALIGNMENT);
}

Value simt_load_vector(Emitter *emitter, int lanes, Value base, size_t offset) {
    LLVMTypeRef type = LLVMVectorType(emitter->real, (unsigned)lanes);
    Value load = LLVMBuildLoad2(emitter->builder, type,
                                emit_offset(emitter, emitter->real, base, offset), "");
    align_access(emitter, load, type);
    return load;
}

void simt_store_vector(Emitter *emitter, Value vector, Value base, size_t offset) {
    Value address = emit_offset(emitter, emitter->real, base, offset);
    align_access(emitter, LLVMBuildStore(emitter->builder, vector, address), LLVMTypeOf(vector));
}

Value simt_load_constant_vector(Emitter *emitter, int lanes, Value base, size_t offset) {
    static const char KIND[] = "invariant.load";
    Value load = simt_load_vector(emitter, lanes, base, offset);
    LLVMMetadataRef empty = LLVMMDNodeInContext2(emitter->context, nullptr, 0);
    LLVMSetMetadata(load, LLVMGetMDKindIDInContext(emitter->context, KIND, sizeof KIND - 1),
                    LLVMMetadataAsValue(emitter->context, empty));
    return load;
}

LLVMBasicBlockRef branch_begin(Emitter *emitter, Value condition) {
    LLVMBasicBlockRef body = emit_append_block(emitter);
    LLVMBasicBlockRef after = emit_append_block(emitter);
    LLVMBuildCondBr(emitter->builder, condition, body, after);
    LLVMPositionBuilderAtEnd(emitter->builder, body);
    return after;
}

void branch_end(Emitter *emitter, LLVMBasicBlockRef after) {
    LLVMBuildBr(emitter->builder, after);
    LLVMPositionBuilderAtEnd(emitter->builder, after);
}

StridedLoop strided_loop_begin(Emitter *emitter, Value first, Value end, Value step) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(emitter->builder);
    StridedLoop loop = {.step = step, .end = end};
    loop.after = branch_begin(emitter, index_compare(emitter, LLVMIntULT, first, end));
    loop.body = LLVMGetInsertBlock(emitter->builder);
    loop.index = LLVMBuildPhi(emitter->builder, emitter->index, "");
    LLVMAddIncoming(loop.index, &first, &before, 1);
    return loop;
}

void strided_loop_end(Emitter *emitter, StridedLoop loop) {
    if (!loop.body) {
        branch_end(emitter, loop.after);
        return;
    }
    Value next = index_add(emitter, loop.index, loop.step);
    loop_set_phi_next(emitter, loop.index, next);
    LLVMBuildCondBr(emitter->builder, index_compare(emitter, LLVMIntULT, next, loop.end), loop.body,
                    loop.after);
    LLVMPositionBuilderAtEnd(emitter->builder, loop.after);
}

StridedLoop block_loop_begin(Emitter *emitter, int count, int thread_count) {
    Value thread = simt_get_thread_index(emitter);
    Value end = emit_index(emitter, (size_t)count);
    if (count > thread_count)
        return strided_loop_begin(emitter, thread, end, emit_index(emitter, (size_t)thread_count));
    return (StridedLoop){
        .index = thread,
        .after = branch_begin(emitter, index_compare(emitter, LLVMIntULT, thread, end))};
}

Value *loop_add_phis(Emitter *emitter, Loop loop, Value *values, int count) {
    for (int i = 0; i < count; i++)
        values[i] = loop_add_phi(emitter, loop, values[i]);
    return loop.body ? ARENA_COPY(emitter->arena, Value, values, count) : nullptr;
}

void loop_end_with_phis(Emitter *emitter, Loop loop, const Value *phis, const Value *values,
                        int count) {
    for (int i = 0; phis && i < count; i++)
        loop_set_phi_next(emitter, phis[i], values[i]);
    loop_end(emitter, loop);
}

Value simt_load_element(Emitter *emitter, LLVMTypeRef type, Value array, Value index) {
    return emit_load(emitter, type, simt_get_element(emitter, type, array, index), 0);
}

void simt_store_element(Emitter *emitter, Value value, Value array, Value index) {
    emit_store(emitter, value, simt_get_element(emitter, LLVMTypeOf(value), array, index), 0);
}
