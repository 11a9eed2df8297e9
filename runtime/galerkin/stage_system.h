// The equations of a steady problem, or of all stages of a time step, with the factors of their
// Jacobian. A step's Jacobian is frozen at one time, and splits into complex systems.
#pragma once

#include "runtime/galerkin/pins.h"
#include "runtime/galerkin/radau.h"

typedef enum {
    STAGES_SUCCEEDED,
    STAGES_DIVERGED,    // or the Jacobian is singular
    STAGES_UNSUPPORTED, // the equations are not elliptic, or the conditions do not fit them
    STAGES_OUT_OF_MEMORY,
    STAGES_CANCELLED,
} StageStatus;

// Set the members of the first group, and zero the rest.
typedef struct {
    HybridMesh *mesh;
    const RadauRule *rule; // NULL if steady
    const double *gauge_point;
    double memory_limit;               // in bytes
    double start, step;                // in time
    double *initial[MAX_TIME_ORDER];   // the unknowns and their rates at `start`
    double pseudo_time_rate;           // over the rate of diffusion across the domain
    double min_sizes[MAX_WEAK_FIELDS]; // of the fields, in norms

    Arena arena; // of one linearisation
    bool is_linearised;
    double *linearised[MAX_TIME_ORDER + 1], linearised_time;
    PinList pins;
    FieldCoefficients largest[MAX_WEAK_FIELDS]; // over the cells
    double row_scales[MAX_WEAK_FIELDS];
    FrontalSolver *factors[MAX_STAGES / 2];
    MatrixKind kind;
    double factored_step;     // NaN if the factors are outdated
    double contraction;       // of the last iteration with these factors
    double bytes, rank_bytes; // of the factors, and of this rank's part of them
} StageSystem;

static inline int count_stages(const StageSystem *system) {
    return system->rule ? system->rule->stage_count : 1;
}

static inline size_t count_stage_unknowns(const StageSystem *system) {
    return system->mesh->unknown_count * (size_t)count_stages(system);
}

// Frees the factors. Call it before the mesh changes.
void stage_system_reset(StageSystem *system);

// Factors the Jacobian, unless the factors are valid. It is taken at the middle stage of `values`,
// unless `is_linearised` is set.
StageStatus stage_system_factor(StageSystem *system, const double *values);

// The time derivative of each stage, given the value at the start.
void stage_system_differentiate(const StageSystem *system, const double *values,
                                const double *initial, double *rates);

// The step of Newton's method with the current factors.
void stage_system_compute_correction(const StageSystem *system, const double *values,
                                     double *correction);

// Of a steady system: the field with the largest response to a random load, if that is more than
// rounding error could leave of a regular operator; or -1. Sets the cell where it peaks.
int stage_system_find_null_field(const StageSystem *system, const HybridCell **peak);
