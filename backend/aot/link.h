// Links generated code with embedded/entry_points.c, using the system's C compiler.
#pragma once

#include "backend/llvm/target.h"

// The program to run. Returns nullptr after reporting that there is none for the target.
const char *link_find_compiler(const Target *target, Diagnostics *diagnostics);

typedef struct {
    const char *compiler;
    const char *name; // a C identifier
    Source code;      // an object file
    bool with_solution, with_training, with_modes;
    bool has_patches, has_family, has_shapes;
} LinkOptions;

// The bytes of the shared object. Returns nullptr after reporting an error.
const Source *link_object(Arena *arena, const LinkOptions *options, Diagnostics *diagnostics);
