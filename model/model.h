// The model: a compiled problem and, once it is solved or loaded, its solution and the run's
// record.
#pragma once

#include "backend/cpu/object_cache.h"
#include "ir/problem.h"
#include "runtime/driver/solve.h"
#include "sema/compile.h"

// The relative L2 error of a quantity that `exact` or `reference` names.
typedef struct {
    const char *name;
    double error;
} KnownError;

// One component of an `output` that depends on no coordinate.
typedef struct {
    const char *name;
    double value;           // not finite for an unbounded maximum or minimum
    double error;           // absolute; NaN if the run has no estimate
    const double *location; // of a maximum or minimum, on the axes of space; else nullptr
    double relative_change; // between the degrees of a patch solution, or 0; it is not saved
} OutputValue;

// A warning or note that explains the run's status.
typedef struct {
    Severity severity;
    const char *message;
} RunMessage;

typedef struct {
    SolveStatus status;  // neither SOLVE_NOT_FINITE nor SOLVE_FAILED
    const char *stopped; // the termination reason, as text
    long steps;
    double compile_seconds, train_seconds;
    double estimated_error;          // relative; NaN if there is no estimate
    const TermState *terms;          // one for each term
    const UnknownEstimate *unknowns; // one for each unknown
    const OutputValue *outputs;
    int output_count;
    const KnownError *errors;
    int error_count;
    const RunMessage *remarks;
    int remark_count;
    const char *settings; // what was chosen, as blocks of the language
} Summary;

// A row of the history is these columns, then each term's loss, then each term's weight.
enum { HISTORY_STEP, HISTORY_SECONDS, HISTORY_LOSS, HISTORY_TERMS };

enum { MAX_HISTORY_ROWS = 2048 };

// Evenly spaced steps of a run, and its last one.
typedef struct {
    double *rows;
    int count, width;
    long stride; // steps between rows; it doubles whenever the rows are full
} History;

// The summary and the history are valid when there is a solution that is not outdated.
typedef struct {
    Arena arena;
    const Solution *solution; // or nullptr
    bool outdated;            // the problem has changed since, so it is only a first guess
    bool is_given_guess;      // it is from pdec_set_first_guess
    bool status_reported;     // by model_warn_if_unconverged
    Summary summary;
    ErrorModes error_modes; // a saved model keeps only the changes of the unknowns
    History history;
    const double *state; // the optimiser state of an interrupted run
    size_t state_count;
} RunRecord;

typedef struct Inputs Inputs;
typedef struct EvaluatorCache EvaluatorCache;

// The names of the coordinates, then of the fields. They stay valid across model_compact_graph.
typedef struct {
    Arena arena;
    const char **items;
} PublicNames;

typedef struct pdec_model {
    Inputs *inputs; // the texts and tables that the problem was compiled from
    Arena *arena;   // of the problem
    const Source *source;
    const char *const *overrides;
    int override_count;
    bool partial;               // as in ProblemInput
    bool format1;               // likewise; it is cleared by the next solve
    bool has_restored_features; // see input_features.h; also cleared by the next solve
    Problem *problem;
    PublicNames names;
    int expression_count; // compiled into the graph since it was created
    double compile_seconds;
    RunRecord run;
    int mode;        // that expressions are evaluated in, from 1; 0 if none was selected
    int threads;     // 0 for every core
    const char *cpu; // nullptr for the host
    EvaluatorCache *cache;
    ObjectCache patch_code; // of the last solve
} Model;

static inline bool model_is_solved(const Model *model) {
    return model->run.solution && !model->run.outdated;
}

// model_is_solved, with an error if it is false.
bool model_require_solved(const Model *model, Diagnostics *diagnostics);

// "converged", "not_converged", "finished" or "interrupted".
const char *get_status_name(SolveStatus status);
