// The kernels that do not depend on the equations: reduction, update and row norms.
#pragma once

#include "abi/network.h"
#include "backend/llvm/emit.h"

void elementwise_emit_kernels(Emitter *emitter, const Layout *layout, size_t partial_count);
