// Shared objects: residuals, a trained model's fields, and kernels for training.
#pragma once

#include "abi/object.h"
#include "ir/kernel/residual_export.h"

typedef struct {
    const char *name; // the prefix of the exported names
    const char *cpu;  // or nullptr for the host
    const char *description;
    const Problem *problem;
    const ResidualExport *residuals;
    const Solution *solution; // or nullptr

    // The training kernels, if any. All have one architecture, which is that of a network solution.
    const KernelRequest *requests;
    int request_count;
    Settings settings; // with which a run requests no other kernels
} ObjectSpec;

static inline bool object_has_network(const ObjectSpec *spec) {
    return spec->solution && !spec->solution->patches;
}

// The bytes of the file. Returns nullptr after reporting an error.
const Source *object_build(Arena *arena, const ObjectSpec *spec, Diagnostics *diagnostics);
