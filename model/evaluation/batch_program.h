// An interpreter that runs each node of an expression over a block of points. It costs no
// compilation, and the time per node is that of a loop.
#pragma once

#include "ir/expr.h"

// The OP_FIELD nodes that share one OP_FIELD_ARGUMENTS node.
typedef struct {
    ExprList fields;
    int axis_count;
    const int *argument_registers, *field_registers;
} FieldGroup;

// A block of points that is being evaluated. Register r holds `capacity` values.
typedef struct {
    double *registers;
    size_t capacity, count;
    const double *rows; // the inputs of each point
    size_t row_stride;
} PointBlock;

static inline double *block_get_register(const PointBlock *block, int index) {
    return block->registers + (size_t)index * block->capacity;
}

// Supplies what is not arithmetic. Embed it as the first member.
typedef struct BatchSource {
    void (*read_fields)(struct BatchSource *source, const FieldGroup *group,
                        const PointBlock *block);
    // For integrals[index] of the program.
    void (*integrate)(struct BatchSource *source, int index, const PointBlock *block,
                      double *values);
} BatchSource;

typedef struct Instruction Instruction;

// Read-only once created, so threads may share it.
typedef struct {
    const Instruction *instructions;
    int register_count; // one for each instruction
    const int *root_registers;
    int root_count;
    ExprList integrals; // the outermost ones
} BatchProgram;

typedef struct {
    ExprList inputs;                 // the symbol in each column of a row; entries may be nullptr
    const double *params, *unknowns; // other symbols are NaN
} BatchSymbols;

BatchProgram batch_program_create(Arena *arena, ExprList roots, BatchSymbols symbols);

// Writes a row of `root_count` values for each point. Both branches of an `if` are evaluated.
void batch_program_run(const BatchProgram *program, BatchSource *source, const PointBlock *block,
                       double *values);
