// Elementary functions for the GPU, from libclc's bitcode.
#pragma once

#include "backend/llvm/emit.h"

// Defines every C library function that the module calls. False after reporting an error.
bool math_library_link(Emitter *emitter, Diagnostics *diagnostics);
