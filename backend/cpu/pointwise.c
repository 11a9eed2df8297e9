#include "backend/cpu/pointwise.h"

#include "backend/llvm/arithmetic.h"

typedef struct {
    Arithmetic arithmetic;
    Value inputs, count;
    int axis_count;
    PointwiseNumbers *numbers;
} PointwiseLoop;

static Value get_row(Emitter *emitter, Value base, Value count, int row) {
    return emit_strided_offset(emitter, emitter->f64, base, count, (size_t)row);
}

static Value load_number(Emitter *emitter, const PointwiseNumbers *numbers, size_t index) {
    return emit_splat(emitter, emit_load(emitter, emitter->f64, numbers->global, index),
                      emitter->lanes);
}

static Value read_symbol(Arithmetic *arithmetic, const Expr *symbol) {
    const PointwiseLoop *loop = (const PointwiseLoop *)arithmetic;
    if (symbol->symbol == SYMBOL_UNKNOWN)
        return load_number(arithmetic->emitter, loop->numbers, (size_t)symbol->index);
    int group = symbol->symbol == SYMBOL_COORDINATE ? 0 : 1 + (symbol->symbol == SYMBOL_COLUMN);
    Value row = get_row(arithmetic->emitter, loop->inputs, loop->count,
                        group * loop->axis_count + symbol->index);
    return emit_load(arithmetic->emitter, arithmetic->type, row, 0);
}

static Value read_number(Arithmetic *arithmetic, double number) {
    PointwiseNumbers *numbers = ((PointwiseLoop *)arithmetic)->numbers;
    numbers->values[numbers->count] = number;
    return load_number(arithmetic->emitter, numbers, numbers->count++);
}

PointwiseNumbers pointwise_declare_numbers(Emitter *emitter, const PatchLowering *lowering) {
    size_t unknown_count = (size_t)lowering->problem->info->unknown_count;
    size_t capacity = unknown_count + 1;
    for (int i = 0; i < lowering->plan_count; i++) {
        ExprList outputs = lowering->plans[i].outputs;
        ExprList nodes = expr_nodes(emitter->arena, outputs.items, outputs.count, false);
        for (int k = 0; k < nodes.count; k++)
            capacity += nodes.items[k]->op == OP_NUMBER;
    }
    LLVMTypeRef type = LLVMArrayType2(emitter->f64, capacity);
    Value global = LLVMAddGlobal(emitter->module, type, "numbers");
    LLVMSetInitializer(global, LLVMConstNull(type));
    return (PointwiseNumbers){global, ARENA_ARRAY(emitter->arena, double, capacity), unknown_count};
}

Value pointwise_emit(Emitter *emitter, PointwiseNumbers *numbers, ExprList outputs, int axis_count,
                     int index) {
    Routine routine;
    routine_begin(emitter, &routine, "ppi", "pointwise%d", index);
    size_t lanes = (size_t)emitter->lanes;
    Value count = routine.arguments[2];
    Loop loop = loop_begin_dynamic(
        emitter, LLVMBuildExactUDiv(emitter->builder, count, emit_index(emitter, lanes), ""));
    PointwiseLoop points = {
        {.emitter = emitter, .type = emitter->vector, .symbol = read_symbol, .number = read_number},
        emit_strided_offset(emitter, emitter->f64, routine.arguments[0], loop.index, lanes),
        count,
        axis_count,
        numbers};
    Value results =
        emit_strided_offset(emitter, emitter->f64, routine.arguments[1], loop.index, lanes);
    for (int i = 0; i < outputs.count; i++)
        emit_store(emitter, arithmetic_emit(&points.arithmetic, outputs.items[i]),
                   get_row(emitter, results, count, i), 0);
    loop_end(emitter, loop);
    return routine_end(emitter, &routine);
}
