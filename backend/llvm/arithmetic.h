// Lowers expressions to straight-line vector code.
#pragma once

#include "backend/llvm/emit.h"
#include "ir/node_map.h"

// Memoises the nodes emitted within one basic block. Embed it as the first member.
typedef struct Arithmetic {
    Emitter *emitter;
    LLVMTypeRef type; // one vector register of float or double
    Value (*symbol)(struct Arithmetic *arithmetic, const Expr *symbol);
    // If not null, it gives the numbers other than 0, 1, -1 and exponents, in place of literals.
    Value (*number)(struct Arithmetic *arithmetic, double number);
    NodeMap indices; // into `values`
    Value *values;
    int value_count;
} Arithmetic;

// `expr` must contain no field or integral.
Value arithmetic_emit(Arithmetic *arithmetic, const Expr *expr);

// Makes later uses of `expr` read `value` instead of recomputing it.
void arithmetic_bind(Arithmetic *arithmetic, const Expr *expr, Value value);
