// Runs batch programs on a model's solution, with threads and integrals.
#pragma once

#include "geometry/cut/quadrature.h"
#include "model/evaluation/batch_program.h"
#include "model/model.h"

typedef struct Integral Integral;

// Shared by an evaluation and by those of its integrands. Set the first four members.
typedef struct {
    Model *model;
    const Solution *solution; // may be nullptr if no expression reads a field or an unknown
    Diagnostics *diagnostics;
    bool is_preview; // integrals get a small budget, and no warning
    Arena arena;
    const GaussTable *gauss;
    Integral **integrals; // all that have been created
    int integral_count, depth;
    // These three are set at the end of the evaluation.
    double max_integral_error; // relative
    int extremum_count;        // of constant maxima and minima
    double location[MAX_AXES]; // of the last of them
    BatchSymbols constants;
    bool failed; // an error has been reported
} EvaluationContext;

typedef struct BatchEvaluator BatchEvaluator;

// The values of the params and unknowns. Without a solution the unknowns are 0.
BatchSymbols model_get_constants(Arena *arena, const Problem *problem, const Solution *solution);

// `inputs` is the symbol in each column of a row. Computes the integrals that read none of them.
BatchEvaluator *batch_evaluator_create(EvaluationContext *context, ExprList roots, ExprList inputs);

// Writes a row of values for each row of inputs. `is_nested` is true inside the task of a thread
// pool, where no other thread may be started.
void batch_evaluator_run(const BatchEvaluator *evaluator, bool is_nested, size_t count,
                         const double *rows, double *values);

// All of the above, for rows of domain_point_width(). Returns false after reporting an error.
bool batch_evaluate_points(EvaluationContext *context, const Expr *const *exprs, int expr_count,
                           size_t count, const double *points, double *values);

// The same for the rows of a term's table.
bool batch_evaluate_table(EvaluationContext *context, const Expr *const *exprs, int expr_count,
                          const TermTable *table, double *values);
