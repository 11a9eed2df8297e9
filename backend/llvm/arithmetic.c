#include "backend/llvm/arithmetic.h"

#include "backend/llvm/math_functions.h"

#include <math.h>

enum { MAX_UNROLLED_EXPONENT = 64 };

void arithmetic_bind(Arithmetic *arithmetic, const Expr *expr, Value value) {
    Arena *arena = arithmetic->indices.arena = arithmetic->emitter->arena;
    node_map_add(&arithmetic->indices, node_key(expr))->number = arithmetic->value_count;
    ARENA_PUSH(arena, Value, arithmetic->values, arithmetic->value_count) = value;
}

static Value emit_literal(const Arithmetic *arithmetic, double value) {
    return emit_float_constant(arithmetic->type, value);
}

static Value multiply_optional(Emitter *emitter, Value product, Value factor) {
    return product ? emit_multiply(emitter, product, factor) : factor;
}

// base^exponent, for a positive exponent.
static Value emit_positive_power(Arithmetic *arithmetic, const Expr *base, double exponent) {
    Emitter *emitter = arithmetic->emitter;
    Value value = arithmetic_emit(arithmetic, base);
    if (2 * exponent != floor(2 * exponent) || exponent > MAX_UNROLLED_EXPONENT)
        return math_emit_power(emitter, value, emit_literal(arithmetic, exponent));
    Value result = exponent == floor(exponent)
                       ? nullptr
                       : math_emit_call(emitter, FUNCTION_SQRT, value, nullptr);
    for (unsigned bits = (unsigned)exponent; bits > 0; bits >>= 1) {
        if (bits & 1U)
            result = multiply_optional(emitter, result, value);
        if (bits > 1)
            value = emit_multiply(emitter, value, value);
    }
    return result;
}

static bool is_reciprocal(const Expr *expr) {
    return expr->op == OP_POWER && expr->operands[1]->op == OP_NUMBER &&
           expr->operands[1]->number < 0;
}

static Value emit_product(Arithmetic *arithmetic, const Expr *const *factors, int count) {
    Emitter *emitter = arithmetic->emitter;
    Value numerator = nullptr;
    Value denominator = nullptr;
    for (int i = 0; i < count; i++) {
        const Expr *factor = factors[i];
        if (is_reciprocal(factor))
            denominator = multiply_optional(
                emitter, denominator,
                emit_positive_power(arithmetic, factor->operands[0], -factor->operands[1]->number));
        else
            numerator = multiply_optional(emitter, numerator, arithmetic_emit(arithmetic, factor));
    }
    numerator = numerator ? numerator : emit_literal(arithmetic, 1);
    return denominator ? LLVMBuildFDiv(emitter->builder, numerator, denominator, "") : numerator;
}

static Value emit_power(Arithmetic *arithmetic, const Expr *expr) {
    const Expr *exponent = expr->operands[1];
    if (is_reciprocal(expr))
        return emit_product(arithmetic, &expr, 1);
    if (exponent->op == OP_NUMBER && exponent->number > 0)
        return emit_positive_power(arithmetic, expr->operands[0], exponent->number);
    Value base = arithmetic_emit(arithmetic, expr->operands[0]);
    return math_emit_power(arithmetic->emitter, base, arithmetic_emit(arithmetic, exponent));
}

// Conditions are represented as 0.0 or 1.0; instruction selection folds the select and compare.
static Value emit_predicate(Arithmetic *arithmetic, const Expr *condition) {
    return LLVMBuildFCmp(arithmetic->emitter->builder, LLVMRealUNE,
                         arithmetic_emit(arithmetic, condition), emit_literal(arithmetic, 0), "");
}

static Value emit_condition(Arithmetic *arithmetic, const Expr *expr) {
    LLVMBuilderRef builder = arithmetic->emitter->builder;
    if (expr->op == OP_LESS || expr->op == OP_LESS_EQUAL) {
        Value left = arithmetic_emit(arithmetic, expr->operands[0]);
        return LLVMBuildFCmp(builder, expr->op == OP_LESS ? LLVMRealOLT : LLVMRealOLE, left,
                             arithmetic_emit(arithmetic, expr->operands[1]), "");
    }
    Value bits = emit_predicate(arithmetic, expr->operands[0]);
    for (int i = 1; i < expr->count; i++)
        bits = LLVMBuildBinOp(builder, expr->op == OP_AND ? LLVMAnd : LLVMOr, bits,
                              emit_predicate(arithmetic, expr->operands[i]), "");
    return expr->op == OP_NOT ? LLVMBuildNot(builder, bits, "") : bits;
}

static Value emit_node(Arithmetic *arithmetic, const Expr *expr) {
    Emitter *emitter = arithmetic->emitter;
    const Expr *const *operands = expr->operands;
    switch (expr->op) {
    case OP_NUMBER:
        return arithmetic->number && expr->number != 0 && fabs(expr->number) != 1
                   ? arithmetic->number(arithmetic, expr->number)
                   : emit_literal(arithmetic, expr->number);
    case OP_SYMBOL:
        return arithmetic->symbol(arithmetic, expr);
    case OP_SUM: {
        Value sum = arithmetic_emit(arithmetic, operands[0]);
        for (int i = 1; i < expr->count; i++)
            sum = emit_add(emitter, sum, arithmetic_emit(arithmetic, operands[i]));
        return sum;
    }
    case OP_PRODUCT:
        return emit_product(arithmetic, operands, expr->count);
    case OP_POWER:
        return emit_power(arithmetic, expr);
    case OP_CALL: {
        Value first = arithmetic_emit(arithmetic, operands[0]);
        return math_emit_call(emitter, expr->function, first,
                              expr->count > 1 ? arithmetic_emit(arithmetic, operands[1]) : nullptr);
    }
    case OP_IF: {
        Value taken = emit_predicate(arithmetic, operands[0]);
        Value then = arithmetic_emit(arithmetic, operands[1]);
        return LLVMBuildSelect(emitter->builder, taken, then,
                               arithmetic_emit(arithmetic, operands[2]), "");
    }
    case OP_ELEMENT:
        return math_emit_element(emitter, expr->array, arithmetic_emit(arithmetic, operands[0]));
    case OP_INTERVAL:
        return math_emit_interval(emitter, expr->array, arithmetic_emit(arithmetic, operands[0]));
    default:
        return LLVMBuildSelect(emitter->builder, emit_condition(arithmetic, expr),
                               emit_literal(arithmetic, 1), emit_literal(arithmetic, 0), "");
    }
}

Value arithmetic_emit(Arithmetic *arithmetic, const Expr *expr) {
    const NodeEntry *entry = node_map_find(&arithmetic->indices, node_key(expr));
    if (entry)
        return arithmetic->values[entry->number];
    Value value = emit_node(arithmetic, expr);
    arithmetic_bind(arithmetic, expr, value);
    return value;
}
