// The networks that represent a problem's fields, and the layout of their weights.
#pragma once

#include "abi/problem_info.h"

typedef struct {
    NetworkKind kind;
    int depth, width;
    Activation activation;
    int fourier; // features sin(input * W + b), with W and b never trained, beside the inputs
} Architecture;

static inline bool architectures_equal(Architecture a, Architecture b) {
    return a.kind == b.kind && a.depth == b.depth && a.width == b.width &&
           a.activation == b.activation && a.fourier == b.fourier;
}

typedef enum {
    INPUT_LINEAR, // (x - offset) / scale of axis `index`
    INPUT_COS,    // sqrt(2) cos(2 pi (x - low) / (high - low)) of periodic axis `index`
    INPUT_SIN,
    INPUT_FEATURE, // (|feature| - offset) / scale of input feature `index`
} InputKind;

typedef struct {
    InputKind kind;
    int index;
} NetworkInput;

// A row-major matrix of `inputs` x `outputs` at `offset` in the weights, then `outputs` biases.
typedef struct {
    size_t offset;
    int inputs, outputs;
} Layer;

// Fields with the same coordinates share a network, one output each.
typedef struct {
    AxisMask axes;
    const NetworkInput *inputs;
    int input_count;
    const int *fields;
    int field_count;
    Layer fourier;       // no outputs unless the architecture has Fourier features
    Layer gates[2];      // U and V; no outputs in an mlp
    const Layer *layers; // `depth` hidden layers, then the linear one
} Network;

// The weights are every network's trained layers, then the unknowns, then the Fourier layers.
typedef struct {
    Architecture architecture;
    const Network *networks;
    int network_count;
    size_t first_unknown, trained_count, weight_count;
} Layout;

const Layout *layout_create(Arena *arena, const ProblemInfo *info, Architecture architecture);

static inline size_t layer_size(Layer layer) {
    return (size_t)(layer.inputs + 1) * (size_t)layer.outputs;
}

// A field or unknown is bounded(offset + scale * raw), where raw is the network's output or the
// weight itself. bounded(v) is v without bounds, low + exp(v) or high - exp(v) with one, and
// low + (high - low) (1 + tanh(v)) / 2 with two.
typedef struct {
    double offset, scale;
} Affine;

double bounded_value(double v, double low, double high);
double bounded_inverse(double value, double low, double high);

// The scalings are one array: each axis, then each field, each unknown and each input feature.
static inline int scaling_of_field(const ProblemInfo *info, int field) {
    return info->domain.axis_count + field;
}

static inline int scaling_of_unknown(const ProblemInfo *info, int unknown) {
    return scaling_of_field(info, info->field_count) + unknown;
}

static inline int scaling_of_input_feature(const ProblemInfo *info, int feature) {
    return scaling_of_unknown(info, info->unknown_count) + feature;
}

static inline int scaling_count(const ProblemInfo *info) {
    return scaling_of_input_feature(info, info->input_feature_count);
}
