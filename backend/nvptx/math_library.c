#include "backend/nvptx/math_library.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <string.h>

alignas(4) static const unsigned char BITCODE[] = {
#embed "math_library.bc"
};

static bool is_library_call(Value function) {
    return LLVMIsDeclaration(function) && LLVMGetIntrinsicID(function) == 0;
}

// OpenCL overloads its functions, so sinf(float) is _Z3sinf, and pow(double, double) is _Z3powdd.
static void mangle_name(Emitter *emitter, Value function) {
    size_t length = 0;
    const char *name = LLVMGetValueName2(function, &length);
    bool is_float = LLVMGetTypeKind(LLVMTypeOf(LLVMGetParam(function, 0))) == LLVMFloatTypeKind;
    int stem_length = (int)length - is_float;
    name = arena_format(emitter->arena, "_Z%d%.*s%.*s", stem_length, stem_length, name,
                        (int)LLVMCountParams(function), is_float ? "ff" : "dd");
    LLVMSetValueName2(function, name, strlen(name));
}

static void replace_linkage(LLVMModuleRef module, LLVMLinkage from, LLVMLinkage to) {
    for (Value f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f) && LLVMGetLinkage(f) == from)
            LLVMSetLinkage(f, to);
    for (Value global = LLVMGetFirstGlobal(module); global; global = LLVMGetNextGlobal(global))
        if (!LLVMIsDeclaration(global) && LLVMGetLinkage(global) == from)
            LLVMSetLinkage(global, to);
}

static void saturate_conversion(LLVMBuilderRef builder, LLVMModuleRef library, Value conversion) {
    static const char NAME[] = "llvm.fptosi.sat";
    Value operand = LLVMGetOperand(conversion, 0);
    Value intrinsic = LLVMGetIntrinsicDeclaration(
        library, LLVMLookupIntrinsicID(NAME, sizeof NAME - 1),
        (LLVMTypeRef[]){LLVMTypeOf(conversion), LLVMTypeOf(operand)}, 2);
    LLVMPositionBuilderBefore(builder, conversion);
    LLVMReplaceAllUsesWith(conversion, LLVMBuildCall2(builder, LLVMGlobalGetValueType(intrinsic),
                                                      intrinsic, &operand, 1, ""));
}

// libclc converts arguments to table indices even if they are NaN, for which fptosi is undefined.
static void saturate_conversions(const Emitter *emitter, LLVMModuleRef library) {
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(emitter->context);
    for (Value f = LLVMGetFirstFunction(library); f; f = LLVMGetNextFunction(f))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(f); block;
             block = LLVMGetNextBasicBlock(block))
            for (Value i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
                if (LLVMGetInstructionOpcode(i) == LLVMFPToSI)
                    saturate_conversion(builder, library, i);
    LLVMDisposeBuilder(builder);
}

bool math_library_link(Emitter *emitter, Diagnostics *diagnostics) {
    bool is_needed = false;
    for (Value f = LLVMGetFirstFunction(emitter->module); f; f = LLVMGetNextFunction(f))
        if (is_library_call(f)) {
            size_t length = 0;
            const char *name = LLVMGetValueName2(f, &length);
            if (strncmp(name, "pdec_", strlen("pdec_")) == 0)
                return report_error(diagnostics, (Span){}, "`%s` runs only on the CPU",
                                    name + strlen("pdec_"));
            mangle_name(emitter, f);
            is_needed = true;
        }
    if (!is_needed)
        return true;

    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
        (const char *)BITCODE, sizeof BITCODE, "math_library.bc", false);
    LLVMModuleRef library = nullptr;
    bool failed = LLVMParseBitcodeInContext2(emitter->context, buffer, &library);
    LLVMDisposeMemoryBuffer(buffer);
    if (failed)
        return report_error(diagnostics, (Span){}, "LLVM: cannot read the GPU math library");
    LLVMSetTarget(library, LLVMGetTarget(emitter->module));
    saturate_conversions(emitter, library);
    // With this linkage, only the definitions that the module references are linked.
    replace_linkage(library, LLVMExternalLinkage, LLVMLinkOnceODRLinkage);
    if (LLVMLinkModules2(emitter->module, library))
        return report_error(diagnostics, (Span){}, "LLVM: cannot link the GPU math library");

    for (Value f = LLVMGetFirstFunction(emitter->module); f; f = LLVMGetNextFunction(f)) {
        size_t length = 0;
        if (is_library_call(f))
            return report_error(diagnostics, (Span){}, "the GPU math library has no function %s",
                                LLVMGetValueName2(f, &length));
    }
    replace_linkage(emitter->module, LLVMLinkOnceODRLinkage, LLVMInternalLinkage);
    return true;
}
