#include "backend/llvm/math_functions.h"

#include <math.h>

static bool is_float(Value vector) {
    return LLVMGetTypeKind(LLVMGetElementType(LLVMTypeOf(vector))) == LLVMFloatTypeKind;
}

static unsigned count_lanes(Value vector) {
    return LLVMGetVectorSize(LLVMTypeOf(vector));
}

static Value call_intrinsic(Emitter *emitter, const char *name, Value a, Value b) {
    return emit_named_call(
        emitter,
        arena_format(emitter->arena, "llvm.%s.v%uf%d", name, count_lanes(a), is_float(a) ? 32 : 64),
        LLVMTypeOf(a), (Value[]){a, b}, b ? 2 : 1);
}

static Value call_for_each_lane(Emitter *emitter, const char *name, Value a, Value b) {
    LLVMTypeRef type = LLVMTypeOf(a);
    unsigned count = b ? 2 : 1;
    Value result = LLVMGetPoison(type);
    for (unsigned lane = 0; lane < count_lanes(a); lane++) {
        Value lane_index = emit_index(emitter, lane);
        Value arguments[] = {LLVMBuildExtractElement(emitter->builder, a, lane_index, ""),
                             b ? LLVMBuildExtractElement(emitter->builder, b, lane_index, "")
                               : nullptr};
        Value scalar = emit_named_call(emitter, name, LLVMGetElementType(type), arguments, count);
        result = LLVMBuildInsertElement(emitter->builder, result, scalar, lane_index, "");
    }
    return result;
}

// Calls the vector function ABI directly, because LLVM scalarises its own math intrinsics.
static Value call_math_library(Emitter *emitter, const char *stem, Value a, Value b) {
    LLVMTypeRef type = LLVMTypeOf(a);
    unsigned count = b ? 2 : 1;
    const char *name = arena_format(emitter->arena, "%s%s", stem, is_float(a) ? "f" : "");
    if (emitter->target->vector_math) {
        name = arena_format(emitter->arena, "%sN%u%s_%s", emitter->target->level->vector_abi,
                            count_lanes(a), b ? "vv" : "v", name);
        return emit_named_call(emitter, name, type, (Value[]){a, b}, count);
    }
    return call_for_each_lane(emitter, name, a, b);
}

// `x predicate bound ? bound : x`. With an ordered predicate, NaN propagates.
static Value clamp_at(Emitter *emitter, Value x, LLVMRealPredicate predicate, double bound) {
    Value limit = emit_float_constant(LLVMTypeOf(x), bound);
    return LLVMBuildSelect(emitter->builder,
                           LLVMBuildFCmp(emitter->builder, predicate, x, limit, ""), limit, x, "");
}

static Value emit_horner(Emitter *emitter, Value x, const double *coefficients, size_t count) {
    Value sum = emit_float_constant(LLVMTypeOf(x), coefficients[count - 1]);
    for (size_t i = count - 1; i-- > 0;)
        sum = emit_add(emitter, emit_multiply(emitter, sum, x),
                       emit_float_constant(LLVMTypeOf(x), coefficients[i]));
    return sum;
}

// A minimax fit of x P(x^2) / Q(x^2) on [0, 9], with a relative error of 2.2e-8 before rounding.
// It is inlined because a call would clobber every vector register in the innermost loop.
static Value emit_float_tanh(Emitter *emitter, Value x) {
    static const double P[] = {1, 0.133839804, 0.0034989962, 2.06612647e-05, 1.3419825e-08};
    static const double Q[] = {1, 0.467173019, 0.0258902068, 0.000329103858, 7.8047306e-07};
    x = clamp_at(emitter, clamp_at(emitter, x, LLVMRealOGT, 9), LLVMRealOLT, -9);
    Value square = emit_multiply(emitter, x, x);
    Value numerator = emit_multiply(emitter, x, emit_horner(emitter, square, P, COUNT_OF(P)));
    Value denominator = emit_horner(emitter, square, Q, COUNT_OF(Q));
    Value quotient = LLVMBuildFDiv(emitter->builder, numerator, denominator, "");
    if (emitter->target->approximate_division && LLVMIsAInstruction(quotient))
        LLVMSetFastMathFlags(quotient, LLVMFastMathApproxFunc);
    return quotient;
}

static Value multiply_add(Emitter *emitter, Value a, double factor, Value b) {
    return emit_add(emitter, emit_multiply(emitter, a, emit_float_constant(LLVMTypeOf(a), factor)),
                    b);
}

// With |x| = h + k log(2) / 2, the Pade approximant P / 2Q of tanh(h) gives exp(2 |x|) as
// 2^k (2Q + P) / (2Q - P). It is accurate to a few ulp, bounded by 1, and several times faster than
// libmvec's, which gathers from tables.
static Value emit_double_tanh(Emitter *emitter, Value x) {
    static const double P[] = {2, 8.0 / 33, 2.0 / 495};
    static const double Q[] = {1, 5.0 / 11, 2.0 / 99, 1.0 / 10395};
    // Adding this rounds to an integer k, and leaves the biased exponent of 2^k in the low bits.
    static const double ROUNDING_BIAS = 0x1.8p52 + 1023;
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef type = LLVMTypeOf(x);
    Value magnitude =
        clamp_at(emitter, call_intrinsic(emitter, "fabs", x, nullptr), LLVMRealOGT, 20);
    Value rounded =
        multiply_add(emitter, magnitude, 2 / M_LN2, emit_float_constant(type, ROUNDING_BIAS));
    Value k = emit_add(emitter, rounded, emit_float_constant(type, -ROUNDING_BIAS));
    Value h = multiply_add(emitter, k, -M_LN2 / 2, magnitude);
    Value bits =
        LLVMBuildBitCast(builder, rounded, LLVMVectorType(emitter->index, count_lanes(x)), "");
    Value shift = emit_splat(emitter, emit_index(emitter, 52), (int)count_lanes(x));
    Value power = LLVMBuildBitCast(builder, LLVMBuildShl(builder, bits, shift, ""), type, "");

    Value square = emit_multiply(emitter, h, h);
    Value p = emit_multiply(emitter, h, emit_horner(emitter, square, P, COUNT_OF(P)));
    Value q = emit_horner(emitter, square, Q, COUNT_OF(Q));
    Value growth = emit_add(emitter, power, emit_float_constant(type, -1));
    Value numerator =
        emit_add(emitter, emit_multiply(emitter, growth, multiply_add(emitter, p, 0.5, q)), p);
    Value denominator = multiply_add(emitter, multiply_add(emitter, p, -0.5, q), 2, numerator);
    return call_intrinsic(emitter, "copysign", LLVMBuildFDiv(builder, numerator, denominator, ""),
                          x);
}

static Value emit_sign(Emitter *emitter, Value x) {
    LLVMTypeRef type = LLVMTypeOf(x);
    Value nonzero =
        LLVMBuildFCmp(emitter->builder, LLVMRealONE, x, emit_float_constant(type, 0), "");
    return LLVMBuildSelect(emitter->builder, nonzero,
                           call_intrinsic(emitter, "copysign", emit_float_constant(type, 1), x), x,
                           "");
}

// The JIT and shared objects define pdec_NAME(double, double).
static Value call_special_function(Emitter *emitter, Function function, Value a, Value b) {
    LLVMTypeRef lane = LLVMGetElementType(LLVMTypeOf(a));
    const char *name = arena_format(emitter->arena, "pdec_%s", function_name(function));
    a = emit_convert(emitter, a, emitter->f64);
    return emit_convert(
        emitter,
        call_for_each_lane(emitter, name, a, b ? emit_convert(emitter, b, emitter->f64) : a), lane);
}

Value math_emit_call(Emitter *emitter, Function function, Value a, Value b) {
    if (function_get_special(function))
        return call_special_function(emitter, function, a, b);
    switch (function) {
    case FUNCTION_SQRT:
    case FUNCTION_FLOOR:
        return call_intrinsic(emitter, function_name(function), a, nullptr);
    case FUNCTION_ABS:
        return call_intrinsic(emitter, "fabs", a, nullptr);
    case FUNCTION_MIN:
        return call_intrinsic(emitter, "minimum", a, b);
    case FUNCTION_MAX:
        return call_intrinsic(emitter, "maximum", a, b);
    case FUNCTION_SIGN:
        return emit_sign(emitter, a);
    case FUNCTION_TANH:
        return is_float(a) ? emit_float_tanh(emitter, a) : emit_double_tanh(emitter, a);
    default:
        return call_math_library(emitter, function_name(function), a, b);
    }
}

Value math_emit_power(Emitter *emitter, Value base, Value exponent) {
    // From 2^64 on, every exponent is an even integer, and gives 0, 1 or Inf.
    if (emitter->target->clamps_exponents)
        exponent = clamp_at(emitter, clamp_at(emitter, exponent, LLVMRealOGT, 0x1p64), LLVMRealOLT,
                            -0x1p64);
    return call_math_library(emitter, "pow", base, exponent);
}

static Value get_table_global(Emitter *emitter, const NumberArray *array) {
    for (int i = 0; i < emitter->table_count; i++)
        if (emitter->tables[i].values == array->values)
            return emitter->tables[i].global;
    Value global =
        emit_global_bytes(emitter, "table", array->values, array->count * sizeof(double));
    ARENA_PUSH(emitter->arena, EmittedTable, emitter->tables, emitter->table_count) =
        (EmittedTable){array->values, global};
    return global;
}

Value math_emit_element(Emitter *emitter, const NumberArray *array, Value position) {
    LLVMBuilderRef builder = emitter->builder;
    position = clamp_at(emitter, clamp_at(emitter, position, LLVMRealULT, 0), LLVMRealOGT,
                        (double)array->count - 1);
    Value indices = LLVMBuildFPToSI(
        builder, position,
        LLVMVectorType(LLVMInt32TypeInContext(emitter->context), count_lanes(position)), "");
    Value addresses = LLVMBuildInBoundsGEP2(builder, emitter->f64, get_table_global(emitter, array),
                                            &indices, 1, "");
    LLVMTypeRef mask =
        LLVMVectorType(LLVMInt1TypeInContext(emitter->context), count_lanes(position));
    return emit_named_call(
        emitter,
        arena_format(emitter->arena, "llvm.masked.gather.v%uf64.v%up0", count_lanes(position),
                     count_lanes(position)),
        LLVMTypeOf(position),
        (Value[]){addresses, LLVMConstAllOnes(mask), emit_float_constant(LLVMTypeOf(position), 0)},
        3);
}

// A binary search in every lane at once.
Value math_emit_interval(Emitter *emitter, const NumberArray *array, Value x) {
    LLVMTypeRef type = LLVMTypeOf(x);
    Value first = emit_float_constant(type, 0);
    for (size_t remaining = array->count - 1; remaining > 1; remaining -= remaining / 2) {
        size_t half = remaining / 2;
        Value middle = emit_add(emitter, first, emit_float_constant(type, (double)half));
        Value reached = LLVMBuildFCmp(emitter->builder, LLVMRealOLE,
                                      math_emit_element(emitter, array, middle), x, "");
        first = LLVMBuildSelect(emitter->builder, reached, middle, first, "");
    }
    return first;
}
