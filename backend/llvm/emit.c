#include "backend/llvm/emit.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <string.h>

void emitter_set_precision(Emitter *emitter, Precision precision) {
    bool is_float32 = precision == PRECISION_F32;
    emitter->real = is_float32 ? LLVMFloatTypeInContext(emitter->context) : emitter->f64;
    emitter->real_bytes = is_float32 ? sizeof(float) : sizeof(double);
    emitter->lanes = emitter->target->level->vector_bytes / emitter->real_bytes;
    emitter->vector = LLVMVectorType(emitter->real, (unsigned)emitter->lanes);
}

Emitter emitter_open(Arena *arena, const Target *target, Precision precision) {
    LLVMContextRef context = LLVMContextCreate();
    Emitter emitter = {.arena = arena,
                       .target = target,
                       .context = context,
                       .module = LLVMModuleCreateWithNameInContext("pdec", context),
                       .builder = LLVMCreateBuilderInContext(context),
                       .pointer = LLVMPointerTypeInContext(context, 0),
                       .index = LLVMInt64TypeInContext(context),
                       .f64 = LLVMDoubleTypeInContext(context)};
    emitter_set_precision(&emitter, precision);
    LLVMSetTarget(emitter.module, target->level->triple);
    LLVMTargetDataRef data = LLVMCreateTargetDataLayout(target->machine);
    LLVMSetModuleDataLayout(emitter.module, data);
    LLVMDisposeTargetData(data);
    return emitter;
}

void emitter_close(Emitter *emitter) {
    LLVMDisposeBuilder(emitter->builder);
    LLVMDisposeModule(emitter->module);
    LLVMContextDispose(emitter->context);
}

void emit_enum_attribute(const Emitter *emitter, Value function, int position, const char *name) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)position,
                            LLVMCreateEnumAttribute(emitter->context, kind, 0));
}

static LLVMTypeRef get_parameter_type(const Emitter *emitter, char code) {
    if (code == 'i')
        return emitter->index;
    return code == 'p' ? emitter->pointer
                       : LLVMPointerTypeInContext(emitter->context, (unsigned)(code - '0'));
}

bool routine_begin(Emitter *emitter, Routine *routine, const char *signature, const char *format,
                   ...) {
    va_list format_arguments;
    va_start(format_arguments, format);
    const char *name = arena_vformat(emitter->arena, format, format_arguments);
    va_end(format_arguments);
    *routine = (Routine){.function = LLVMGetNamedFunction(emitter->module, name),
                         .saved_block = LLVMGetInsertBlock(emitter->builder)};
    if (routine->function)
        return false;

    unsigned count = (unsigned)strlen(signature);
    LLVMTypeRef types[MAX_ARGUMENTS];
    for (unsigned i = 0; i < count; i++)
        types[i] = get_parameter_type(emitter, signature[i]);
    Value function = LLVMAddFunction(
        emitter->module, name,
        LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), types, count, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    target_set_function_attributes(emitter->target, function);
    emit_enum_attribute(emitter, function, LLVMAttributeFunctionIndex, "nounwind");
    for (unsigned i = 0; i < count; i++) {
        routine->arguments[i] = LLVMGetParam(function, i);
        if (signature[i] == 'p')
            emit_enum_attribute(emitter, function, (int)i + 1, "noalias");
    }
    routine->function = function;
    LLVMPositionBuilderAtEnd(emitter->builder,
                             LLVMAppendBasicBlockInContext(emitter->context, function, ""));
    return true;
}

Value routine_end(Emitter *emitter, const Routine *routine) {
    LLVMBuildRetVoid(emitter->builder);
    if (routine->saved_block)
        LLVMPositionBuilderAtEnd(emitter->builder, routine->saved_block);
    return routine->function;
}

Value emit_call(Emitter *emitter, Value function, Value *arguments) {
    return LLVMBuildCall2(emitter->builder, LLVMGlobalGetValueType(function), function, arguments,
                          LLVMCountParams(function), "");
}

Value emit_named_call(Emitter *emitter, const char *name, LLVMTypeRef result, Value *arguments,
                      unsigned count) {
    Value function = LLVMGetNamedFunction(emitter->module, name);
    if (!function) {
        LLVMTypeRef types[MAX_ARGUMENTS];
        for (unsigned i = 0; i < count; i++)
            types[i] = LLVMTypeOf(arguments[i]);
        function =
            LLVMAddFunction(emitter->module, name, LLVMFunctionType(result, types, count, false));
    }
    return emit_call(emitter, function, arguments);
}

LLVMBasicBlockRef emit_append_block(const Emitter *emitter) {
    Value function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(emitter->builder));
    return LLVMAppendBasicBlockInContext(emitter->context, function, "");
}

Loop loop_begin_dynamic(Emitter *emitter, Value count) {
    Loop loop = {.count = count,
                 .before = LLVMGetInsertBlock(emitter->builder),
                 .body = emit_append_block(emitter)};
    LLVMBuildBr(emitter->builder, loop.body);
    LLVMPositionBuilderAtEnd(emitter->builder, loop.body);
    loop.index = loop_add_phi(emitter, loop, emit_index(emitter, 0));
    return loop;
}

Loop loop_begin(Emitter *emitter, int count) {
    if (count == 1)
        return (Loop){.index = emit_index(emitter, 0)};
    return loop_begin_dynamic(emitter, emit_index(emitter, (size_t)count));
}

Value loop_add_phi(Emitter *emitter, Loop loop, Value initial) {
    if (!loop.body)
        return initial;
    Value phi = LLVMBuildPhi(emitter->builder, LLVMTypeOf(initial), "");
    LLVMAddIncoming(phi, &initial, &loop.before, 1);
    return phi;
}

void loop_set_phi_next(Emitter *emitter, Value phi, Value next) {
    LLVMBasicBlockRef last = LLVMGetInsertBlock(emitter->builder);
    if (LLVMIsAPHINode(phi))
        LLVMAddIncoming(phi, &next, &last, 1);
}

void loop_end(Emitter *emitter, Loop loop) {
    if (!loop.body)
        return;
    Value next = LLVMBuildNUWAdd(emitter->builder, loop.index, emit_index(emitter, 1), "");
    loop_set_phi_next(emitter, loop.index, next);
    LLVMBasicBlockRef after = emit_append_block(emitter);
    LLVMBuildCondBr(emitter->builder,
                    LLVMBuildICmp(emitter->builder, LLVMIntNE, next, loop.count, ""), loop.body,
                    after);
    LLVMPositionBuilderAtEnd(emitter->builder, after);
}

Value emit_index(const Emitter *emitter, size_t number) {
    return LLVMConstInt(emitter->index, number, false);
}

static LLVMTypeRef get_scalar_type(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

Value emit_float_constant(LLVMTypeRef type, double number) {
    Value scalar = LLVMConstReal(get_scalar_type(type), number);
    if (get_scalar_type(type) == type)
        return scalar;
    Value lanes[MAX_LANES];
    for (unsigned i = 0; i < LLVMGetVectorSize(type); i++)
        lanes[i] = scalar;
    return LLVMConstVector(lanes, LLVMGetVectorSize(type));
}

Value emit_shuffle(Emitter *emitter, Value a, Value b, const int *indices, int count) {
    Value mask[MAX_LANES];
    for (int i = 0; i < count; i++)
        mask[i] =
            LLVMConstInt(LLVMInt32TypeInContext(emitter->context), (unsigned)indices[i], false);
    return LLVMBuildShuffleVector(emitter->builder, a, b, LLVMConstVector(mask, (unsigned)count),
                                  "");
}

Value emit_splat(Emitter *emitter, Value scalar, int lanes) {
    Value poison = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), (unsigned)lanes));
    Value first =
        LLVMBuildInsertElement(emitter->builder, poison, scalar, emit_index(emitter, 0), "");
    return emit_shuffle(emitter, first, poison, (const int[MAX_LANES]){0}, lanes);
}

Value emit_offset(Emitter *emitter, LLVMTypeRef type, Value base, size_t count) {
    Value index = emit_index(emitter, count);
    return count ? LLVMBuildInBoundsGEP2(emitter->builder, type, base, &index, 1, "") : base;
}

Value emit_strided_offset(Emitter *emitter, LLVMTypeRef type, Value base, Value index,
                          size_t stride) {
    Value count = LLVMBuildNUWMul(emitter->builder, index, emit_index(emitter, stride), "");
    return LLVMBuildInBoundsGEP2(emitter->builder, type, base, &count, 1, "");
}

static unsigned get_scalar_alignment(LLVMTypeRef type) {
    return LLVMGetTypeKind(get_scalar_type(type)) == LLVMFloatTypeKind ? 4 : 8;
}

Value emit_load(Emitter *emitter, LLVMTypeRef type, Value base, size_t item) {
    Value value =
        LLVMBuildLoad2(emitter->builder, type, emit_offset(emitter, type, base, item), "");
    LLVMSetAlignment(value, get_scalar_alignment(type));
    return value;
}

void emit_store(Emitter *emitter, Value value, Value base, size_t item) {
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMSetAlignment(
        LLVMBuildStore(emitter->builder, value, emit_offset(emitter, type, base, item)),
        get_scalar_alignment(type));
}

void emit_accumulate(Emitter *emitter, Value value, Value base, size_t item) {
    Value before = emit_load(emitter, LLVMTypeOf(value), base, item);
    emit_store(emitter, emit_add(emitter, before, value), base, item);
}

static Value allow_contraction(Value value) {
    if (LLVMIsAInstruction(value))
        LLVMSetFastMathFlags(value, LLVMFastMathAllowContract);
    return value;
}

Value emit_add(Emitter *emitter, Value a, Value b) {
    return allow_contraction(LLVMBuildFAdd(emitter->builder, a, b, ""));
}

Value emit_multiply(Emitter *emitter, Value a, Value b) {
    return allow_contraction(LLVMBuildFMul(emitter->builder, a, b, ""));
}

Value emit_convert(Emitter *emitter, Value vector, LLVMTypeRef lane_type) {
    return LLVMBuildFPCast(emitter->builder, vector,
                           LLVMVectorType(lane_type, LLVMGetVectorSize(LLVMTypeOf(vector))), "");
}

void emit_zero_fill(Emitter *emitter, Value base, size_t bytes) {
    LLVMBuildMemSet(emitter->builder, base, LLVMConstNull(LLVMInt8TypeInContext(emitter->context)),
                    emit_index(emitter, bytes), 1);
}

Value emit_global_constant(Emitter *emitter, const char *name, Value contents) {
    Value global = LLVMAddGlobal(emitter->module, LLVMTypeOf(contents), name);
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, (unsigned)emitter->target->level->vector_bytes);
    return global;
}

Value emit_global_bytes(Emitter *emitter, const char *name, const void *bytes, size_t count) {
    return emit_global_constant(emitter, name,
                                LLVMConstStringInContext2(emitter->context, bytes, count, true));
}

LLVMMemoryBufferRef generate_machine_code(const Emitter *emitter, LLVMCodeGenFileType type,
                                          Diagnostics *diagnostics) {
    LLVMMemoryBufferRef buffer = nullptr;
    char *message = nullptr;
#ifdef PDEC_VERIFY_MODULES
    bool invalid = LLVMVerifyModule(emitter->module, LLVMReturnStatusAction, &message);
    if (invalid)
        report_error(diagnostics, (Span){0}, "LLVM: invalid module: %s", message);
    LLVMDisposeMessage(message);
    if (invalid)
        return nullptr;
#endif
    if (!LLVMTargetMachineEmitToMemoryBuffer(emitter->target->machine, emitter->module, type,
                                             &message, &buffer))
        return buffer;
    report_error(diagnostics, (Span){0}, "LLVM: %s", message);
    LLVMDisposeMessage(message);
    return nullptr;
}
