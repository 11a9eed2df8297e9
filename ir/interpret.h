// A tree-walking interpreter: for checks and messages, and as the reference for generated code.
#pragma once

#include "ir/expr.h"

// Returns the value of each OP_FIELD node. Embed it as the first member.
typedef struct FieldReader {
    double (*read)(struct FieldReader *reader, int field, Partial partial, int side,
                   const double *arguments, int argument_count);
} FieldReader;

// The value of each symbol, by its index. Symbols of a null member evaluate to NaN.
typedef struct {
    const double *coordinates, *normal, *params, *unknowns, *columns, *scalings, *locals;
    FieldReader *fields;
    const Domain *domain; // for integrals over a set
    size_t line_nodes;    // node count of the quadrature rule for an interval; 0 selects 32
    size_t set_nodes;     // node budget of the quadrature rule for a set; 0 selects 1024
    int64_t *work_left; // optional; each instruction decrements it, and below 0 every value is NaN
} Environment;

// Evaluates the same roots at many points. Not thread-safe. The domain and quadrature sizes must
// not change between runs, and runs may allocate from the arena.
typedef struct Interpreter Interpreter;

Interpreter *interpreter_create(Arena *arena, const Expr *const *roots, int root_count);

// Writes the value of each root. The branch of an `if` that is not taken is not evaluated.
void interpreter_run(Interpreter *interpreter, const Environment *environment, double *values);

// One expression at one point.
double interpret(const Expr *expr, const Environment *environment);

// The node where the expression's NaN or infinity arises, or nullptr if its value is finite.
const Expr *interpret_find_non_finite(const Expr *expr, const Environment *environment);

// The value of a power, call, condition or lookup node, from those of its one or two operands.
double interpret_operator(const Expr *expr, double a, double b);
