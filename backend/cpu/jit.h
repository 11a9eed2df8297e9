// A KernelSource that compiles kernels in process, with LLVM's ORC JIT.
#pragma once

#include "abi/kernels.h"
#include "backend/cpu/object_cache.h"
#include "ir/pointwise/lowering.h"

typedef struct Jit Jit;

// `cpu` is an LLVM processor name, or null for the host. The problem must outlive the JIT.
Jit *jit_create_for_training(const Problem *problem, const char *cpu);

// Its kernel sets have only `values`, with one output for each expression.
Jit *jit_create_for_values(const Problem *problem, const Expr *const *exprs, int count,
                           const char *cpu);

// A JIT for another problem, with the processor and the object cache of `jit`.
Jit *jit_create_sibling(const Jit *jit, const Problem *problem);

KernelSource *jit_get_source(Jit *jit);

// Makes jit_compile_pointwise use and update `cache`, which must outlive the JIT.
void jit_set_object_cache(Jit *jit, ObjectCache *cache);

// Sets the functions of a lowering's kernels. False after reporting an error.
bool jit_compile_pointwise(Jit *jit, const PatchLowering *lowering, Diagnostics *diagnostics);

// The time spent compiling so far.
double jit_get_compile_seconds(const Jit *jit);

// Unloads all its code.
void jit_free(Jit *jit);

typedef enum { LISTING_LLVM, LISTING_ASSEMBLY } ListingFormat;

// Prints the code that `request` would give. False after reporting an error.
bool jit_print(Jit *jit, KernelRequest request, ListingFormat listing, FILE *stream,
               Diagnostics *diagnostics);
