// Creating models, and replacing their problems.
#pragma once

#include "model/model.h"

typedef struct {
    Source source;
    const char *const *overrides;
    int override_count;
    bool partial; // as in ProblemInput
    bool format1; // as in ProblemInput
} CompileOptions;

// Returns a model without a run, or nullptr after reporting errors. Copies `options`, and takes
// ownership of `inputs` on success.
Model *model_compile(const CompileOptions *options, Inputs *inputs, Diagnostics *diagnostics);

// Moves the problem of `other` into `model`, and frees `other`. Keeps the run if it is compatible.
void model_replace_problem(Model *model, Model *other);

// Evaluated expressions add nodes to the problem's graph, whose size is limited. After many, this
// recompiles the problem, which invalidates all pointers into it.
void model_compact_graph(Model *model);

// Moves the run of `other`, which has the same problem, into `model`, and frees `other`.
void model_move_run(Model *model, Model *other);

void model_free(Model *model);

// Frees a model whose inputs belong to another.
void model_free_except_inputs(Model *model);

// Selects the LLVM processor for generated code; nullptr or "" is the host.
void model_set_cpu(Model *model, const char *cpu);

// Warns if the problem has changed since it was solved.
void model_warn_if_outdated(const Model *model, Diagnostics *diagnostics);

// Copies the errors and their notes, but no warnings.
void diagnostics_copy_errors(Diagnostics *to, const Diagnostics *from);

// Warns, once for each run, if it was interrupted, did not converge, or has a large error.
void model_warn_if_unconverged(Model *model, Diagnostics *diagnostics);

// Whether a run of one problem is a run of the other. They may differ in solve.time_limit and
// solve.device.
bool problems_equal(const Problem *first, const Problem *second);

// Before a solve, recompiles a loaded problem with this version's `interpolate` and enrichment.
void model_upgrade_format(Model *model);
