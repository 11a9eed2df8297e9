// The constant data of a shared object, as its entry points and the runtime library read it.
#pragma once

#include "abi/kernels.h"
#include "abi/solution.h"

// What the entry points return. The generated header gives each a name and its meaning.
#define OBJECT_CODES(X)                                                                            \
    X(OK, "success")                                                                               \
    X(BAD_ARGUMENT, "there is no such term or mode, or an array that is needed is NULL")           \
    X(NOT_OFFERED, "the term is one of those marked as left out")                                  \
    X(FIXED_PARAM, "a param that is marked as fixed was changed")                                  \
    X(WRONG_PROCESSOR, "this processor lacks instructions that the code uses")                     \
    X(NO_MEMORY, "there is not enough memory")

#define OBJECT_CODE_ENUM(NAME, meaning) OBJECT_##NAME,
typedef enum { OBJECT_CODES(OBJECT_CODE_ENUM) } ObjectCode;

typedef struct {
    const Kernel *values;
    const Kernel *small_tile_values;    // the same with a smaller tile, or NULL
    const Kernel *values_and_gradients; // the values, then the gradient of each
} ObjectKernels;

// All that is needed to train one network, and to read its fields.
typedef struct pdec_training {
    uint64_t abi; // PDEC_ABI. It stays the first member in every version.
    const ProblemInfo *info;
    const KernelSet *const *sets;
    int set_count;
    const Solution *start; // a first guess without its layout, or NULL
    int (*evaluate)(const Solution *solution, size_t n, const double *points, double *fields,
                    double *gradient);
} ObjectTraining;

typedef struct {
    const char *description;
    int generation; // of the processor's instructions
    const Domain *domain;
    const Field *field_declarations;
    int field_count;
    const double *params;
    const bool *fixed;
    int param_count;
    const ObjectKernels *terms; // NULL kernels for a term that is not offered
    int term_count;

    const Solution *solution;       // without its layout; NULL unless made from a model
    const ObjectTraining *training; // or NULL
    ObjectKernels fields;           // with either
} ObjectContents;
