// The memory in which one task runs kernels on a tile of points, and the integrals that they need.
#pragma once

#include "abi/kernels.h"
#include "geometry/sampler.h"
#include "runtime/parallel/thread_pool.h"

typedef struct {
    const KernelIntegral *integral;
    Quadrature quadrature;
} IntegralRule;

// The data that all workspaces of an evaluator read.
typedef struct {
    ThreadPool *thread_pool;
    const ProblemInfo *info;
    const Layout *layout;
    const KernelSet *kernels;
    const unsigned char *weights; // in the kernels' precision
    const double *unknowns;
    const Affine *scalings;
    IntegralRule *rules;
    int rule_count;
    unsigned long version; // incremented whenever the parameters or the rules change
} KernelInputs;

// Creates a rule for every integral of the kernel set. Each level doubles the nodes along a line.
void kernel_inputs_create_rules(KernelInputs *inputs, Arena *arena, int level);

typedef struct ThreadWorkspace {
    const KernelInputs *inputs;
    int thread_index;                                       // of the task that is using it
    double *columns, *outputs, *output_adjoints, *adjoints; // one tile of each, for any kernel
    unsigned char *kernel_memory, *accumulator;
    double *gradient;
    double *jacobian;              // parameters x tile, if the kernels have a Jacobian
    struct ThreadWorkspace *inner; // for integrands
    struct CachedIntegral *cache;  // one for each rule
} ThreadWorkspace;

// Null if memory is exhausted.
ThreadWorkspace *workspace_create(Arena *arena, const KernelInputs *inputs);

// At most kernel->tile points, as rows of `width`.
typedef struct {
    const Kernel *kernel;
    const double *points;
    size_t width;
    int count;
} Tile;

// Writes outputs[component * kernel->tile + lane].
void workspace_run_forward(ThreadWorkspace *workspace, Tile tile);

// These two follow workspace_run_forward() on the same tile. They read `output_adjoints`, which
// must be 0 in unused lanes. The second writes every lane of rows[parameter * stride + lane], for
// the parameters of `mask` unless that is null.
void workspace_add_gradient(ThreadWorkspace *workspace, Tile tile);
void workspace_run_jacobian(ThreadWorkspace *workspace, Tile tile, const bool *mask, double *rows,
                            size_t stride);

// Adds the kernels' accumulator to `gradient`, and clears it.
void workspace_reduce_gradient(ThreadWorkspace *workspace);
