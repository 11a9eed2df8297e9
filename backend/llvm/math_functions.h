// Elementary functions and table lookups on vectors of float or double.
#pragma once

#include "backend/llvm/emit.h"
#include "ir/expr.h"

Value math_emit_call(Emitter *emitter, Function function, Value a, Value b);
Value math_emit_power(Emitter *emitter, Value base, Value exponent);

// OP_ELEMENT and OP_INTERVAL, in double. Indices are clamped to the array's bounds.
Value math_emit_element(Emitter *emitter, const NumberArray *array, Value position);
Value math_emit_interval(Emitter *emitter, const NumberArray *array, Value x);
