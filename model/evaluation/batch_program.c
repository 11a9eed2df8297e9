#include "model/evaluation/batch_program.h"

#include "ir/interpret.h"
#include "ir/node_map.h"

#include <math.h>

struct Instruction {
    const Expr *expr;
    int *operands;     // registers
    int column;        // of an input symbol; the index of an integral; else -1
    double constant;   // of a number or another symbol
    FieldGroup *group; // of an OP_FIELD_ARGUMENTS node
};

static void bind_symbol(Instruction *instruction, BatchSymbols symbols) {
    const Expr *symbol = instruction->expr;
    instruction->constant = NAN;
    if (symbol->symbol == SYMBOL_PARAM)
        instruction->constant = symbols.params[symbol->index];
    if (symbol->symbol == SYMBOL_UNKNOWN)
        instruction->constant = symbols.unknowns[symbol->index];
    for (int i = 0; i < symbols.inputs.count; i++)
        if (symbols.inputs.items[i] == symbol)
            instruction->column = i;
}

static void add_to_group(Arena *arena, Instruction *arguments, const Expr *field, int index) {
    if (!arguments->group) {
        arguments->group = ARENA_NEW(arena, FieldGroup);
        arguments->group->axis_count = arguments->expr->count;
        arguments->group->argument_registers = arguments->operands;
    }
    FieldGroup *group = arguments->group;
    int *registers = (int *)group->field_registers, count = group->fields.count;
    ARENA_PUSH(arena, int, registers, count) = index;
    ARENA_PUSH(arena, const Expr *, group->fields.items, group->fields.count) = field;
    group->field_registers = registers;
}

BatchProgram batch_program_create(Arena *arena, ExprList roots, BatchSymbols symbols) {
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, roots.items, roots.count, false), integrals = {0};
    NodeMap registers = {.arena = &scratch};
    Instruction *instructions = ARENA_ARRAY(arena, Instruction, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *expr = nodes.items[i];
        Instruction *instruction = &instructions[i];
        node_map_add(&registers, node_key(expr))->number = i;
        *instruction =
            (Instruction){expr, ARENA_ARRAY(arena, int, expr->count), -1, expr->number, nullptr};
        for (int k = 0; expr->op != OP_INTEGRAL && k < expr->count; k++)
            instruction->operands[k] =
                node_map_add(&registers, node_key(expr->operands[k]))->number;
        if (expr->op == OP_SYMBOL)
            bind_symbol(instruction, symbols);
        if (expr->op == OP_FIELD)
            add_to_group(arena, &instructions[instruction->operands[0]], expr, i);
        if (expr->op == OP_INTEGRAL) {
            instruction->column = integrals.count;
            ARENA_PUSH(arena, const Expr *, integrals.items, integrals.count) = expr;
        }
    }
    int *root_registers = ARENA_ARRAY(arena, int, roots.count);
    for (int i = 0; i < roots.count; i++)
        root_registers[i] = node_map_add(&registers, node_key(roots.items[i]))->number;
    arena_free(&scratch);
    return (BatchProgram){instructions, nodes.count, root_registers, roots.count, integrals};
}

#define FOR_EACH_POINT(statement)                                                                  \
    for (size_t i = 0; i < block->count; i++) {                                                    \
        statement;                                                                                 \
    }

static void run_sum(const Instruction *sum, const PointBlock *block, double *restrict result) {
    FOR_EACH_POINT(result[i] = 0)
    for (int k = 0; k < sum->expr->count; k++) {
        const double *term = block_get_register(block, sum->operands[k]);
        FOR_EACH_POINT(result[i] += term[i])
    }
}

static bool is_reciprocal(const Expr *expr) {
    return expr->op == OP_POWER && expr_is(expr->operands[1], -1);
}

// Reciprocals come last and divide, so that x / x is exactly 1.
static void run_product(const BatchProgram *program, const Instruction *product,
                        const PointBlock *block, double *restrict result) {
    FOR_EACH_POINT(result[i] = 1)
    for (int k = 0; k < product->expr->count; k++) {
        const double *factor = block_get_register(block, product->operands[k]);
        if (!is_reciprocal(product->expr->operands[k]))
            FOR_EACH_POINT(result[i] *= factor[i])
    }
    for (int k = 0; k < product->expr->count; k++) {
        const Instruction *factor = &program->instructions[product->operands[k]];
        if (!is_reciprocal(factor->expr))
            continue;
        const double *divisor = block_get_register(block, factor->operands[0]);
        FOR_EACH_POINT(result[i] /= divisor[i])
    }
}

static void run_operator(const Instruction *instruction, const PointBlock *block,
                         double *restrict result) {
    const Expr *expr = instruction->expr;
    const double *a = block_get_register(block, instruction->operands[0]);
    const double *b = block_get_register(block, instruction->operands[expr->count > 1]);
    if (expr->op == OP_IF) {
        const double *otherwise = block_get_register(block, instruction->operands[2]);
        FOR_EACH_POINT(result[i] = a[i] != 0 ? b[i] : otherwise[i])
    } else if (expr->op == OP_POWER && expr_is(expr->operands[1], 2)) {
        FOR_EACH_POINT(result[i] = a[i] * a[i])
    } else if (is_reciprocal(expr)) {
        FOR_EACH_POINT(result[i] = 1 / a[i])
    } else {
        FOR_EACH_POINT(result[i] = interpret_operator(expr, a[i], b[i]))
    }
}

static void run_leaf(const Instruction *leaf, const PointBlock *block, double *restrict result) {
    if (leaf->column < 0)
        FOR_EACH_POINT(result[i] = leaf->constant)
    else
        FOR_EACH_POINT(result[i] = block->rows[i * block->row_stride + (size_t)leaf->column])
}

void batch_program_run(const BatchProgram *program, BatchSource *source, const PointBlock *block,
                       double *values) {
    for (int index = 0; index < program->register_count; index++) {
        const Instruction *instruction = &program->instructions[index];
        double *result = block_get_register(block, index);
        switch (instruction->expr->op) {
        case OP_NUMBER:
        case OP_SYMBOL:
            run_leaf(instruction, block, result);
            break;
        case OP_SUM:
            run_sum(instruction, block, result);
            break;
        case OP_PRODUCT:
            run_product(program, instruction, block, result);
            break;
        case OP_FIELD_ARGUMENTS:
            source->read_fields(source, instruction->group, block);
            break;
        case OP_FIELD: // read with its group
            break;
        case OP_INTEGRAL:
            source->integrate(source, instruction->column, block, result);
            break;
        default:
            run_operator(instruction, block, result);
        }
    }
    for (int root = 0; root < program->root_count; root++) {
        const double *result = block_get_register(block, program->root_registers[root]);
        FOR_EACH_POINT(values[i * (size_t)program->root_count + (size_t)root] = result[i])
    }
}
