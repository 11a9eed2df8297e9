// The interface between generated code and the runtime.
//
// A kernel computes a few outputs at each point of a tile. It may evaluate networks at any number
// of arguments, which the runtime never sees. Its arrays of doubles hold a row of `tile` values for
// each column, output or adjoint. Only the networks run in the chosen precision.
#pragma once

#include "abi/network.h"

typedef struct {
    const unsigned char *weights; // all of them, in the kernels' precision
    const double *unknowns;       // their raw weights
    const Affine *scalings;
    const double *columns;         // the point's, then the value of each integral
    double *outputs;               // written by `forward`
    const double *output_adjoints; // the adjoint of each output, read by `gradient` and `jacobian`
    double *adjoints;              // written by both: of each unknown, then of each integral
    unsigned char *workspace;
    unsigned char *accumulator; // `gradient` adds to it
    double *rows;               // `jacobian` sets rows[weight * row_stride + point]
    size_t row_stride;
    const bool *weight_mask; // if not null, `jacobian` may skip the weights that it marks false
} KernelCall;

typedef void KernelFunction(const KernelCall *call);

typedef void ReduceGradientFunction(unsigned char *accumulator, double *gradient);

typedef struct Kernel Kernel;

// The integrand's point is the outer point's columns, then those of a quadrature node: one in
// [0, 1] without a set, and domain_point_width() with one.
typedef struct {
    const Kernel *integrand; // one output
    const Set *set;          // in space, or NULL
    bool is_uniform;         // it does not depend on the outer point
} KernelIntegral;

struct Kernel {
    int tile;
    int column_count; // of the point, without the integrals
    int output_count;
    size_t workspace_bytes;
    const KernelIntegral *integrals;
    int integral_count;
    // `gradient` and `jacobian` follow `forward` on the same tile and workspace, any number of
    // times. Each is NULL unless it was requested.
    KernelFunction *forward, *gradient, *jacobian;
};

typedef enum {
    POINT_FILTER_KEEP,
    POINT_FILTER_WEIGHT,
    POINT_FILTER_LEVEL_SET,
    POINT_FILTER_OUTPUT_COUNT
} PointFilterOutput;

typedef struct {
    const Kernel *residual;
    const Kernel *point_filter; // PointFilterOutput; NULL without `where`, `weight` or an interface
    const Kernel *mass; // the pseudo-time mass terms of a steady nonlinear equation, or NULL
    bool at_start;      // an initial condition: it holds only at `march_start`
} TermKernels;

typedef struct {
    Architecture architecture;
    Precision precision;
    bool gradient, jacobian; // the functions requested besides `forward`
} KernelRequest;

typedef struct {
    KernelRequest request;
    const Kernel *values;         // the fields, or the expressions of a source made for evaluation
    const TermKernels *terms;     // NULL in a source made for evaluation
    const Kernel *input_features; // the extra network inputs, or NULL
    const Kernel *guess;          // each field minus its first guess, or 0; NULL without any
    // An initial value problem along one axis (`evolves`) can be solved window by window. `state`
    // computes the initial state of a window from the previous one. It is NULL if the problem
    // depends on its history; every window must then start at `march_start`.
    const Kernel *state;
    bool evolves;
    bool is_underdetermined; // the compiler counted too few conditions
    int march_axis;
    double march_start;
    // `fold` adds an accumulator to the gradient of the trained weights, and clears it.
    size_t accumulator_bytes;
    ReduceGradientFunction *reduce_gradient;
} KernelSet;

static inline bool kernel_set_satisfies(const KernelSet *set, KernelRequest request) {
    KernelRequest provided = set->request;
    return architectures_equal(provided.architecture, request.architecture) &&
           provided.precision == request.precision && (provided.gradient || !request.gradient) &&
           (provided.jacobian || !request.jacobian);
}

struct DeviceModule;
struct DeviceRequest;

// A provider of kernels: the JIT, or a shared object. Embed it as the first member.
typedef struct KernelSource {
    // The set lives as long as the source. NULL after reporting an error.
    const KernelSet *(*get_kernels)(struct KernelSource *source, KernelRequest request,
                                    Diagnostics *diagnostics);
    // Likewise for a GPU. The member is null if the source has no code generator.
    const struct DeviceModule *(*get_device_module)(struct KernelSource *source,
                                                    const struct DeviceRequest *request,
                                                    Diagnostics *diagnostics);
    bool has_fixed_architecture; // it has kernels only for the architecture in the settings
} KernelSource;
