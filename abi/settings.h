// The settings of a problem. What the user did not give is chosen by the runtime.
#pragma once

#include "support/diagnostics.h"

typedef enum { NETWORK_GATED, NETWORK_MLP } NetworkKind;
typedef enum { ACTIVATION_TANH, ACTIVATION_SIN, ACTIVATION_SWISH } Activation;
typedef enum { NORM_MSE, NORM_MAE, NORM_HUBER } Norm;
typedef enum {
    WEIGHTING_FIXED,
    WEIGHTING_BOUNDED,
    WEIGHTING_UNCERTAINTY,
    WEIGHTING_MAGNITUDE,
    WEIGHTING_GRADIENT,
} Weighting;
typedef enum { SAMPLE_RANDOM, SAMPLE_SOBOL, SAMPLE_GRID, SAMPLE_ADAPTIVE } SampleMethod;
typedef enum { PRECISION_F32, PRECISION_F64 } Precision;
typedef enum { ANSATZ_AUTO, ANSATZ_NETWORK, ANSATZ_PATCHES } Ansatz;
typedef enum { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA } Device;
typedef enum { SCALING_AUTO, SCALING_INPUTS } Scaling;

// A count, or one of the enumerations above.
typedef struct {
    int value;
    bool given;
} IntSetting;

typedef struct {
    double value;
    bool given;
} RealSetting;

// The weights of `loss` are not here: they are resolved into each term.
typedef struct {
    struct {
        IntSetting kind, depth, width, activation, fourier;
        RealSetting fourier_scale;
    } network;
    struct {
        IntSetting norm, weighting;
        RealSetting huber_delta, bound;
    } loss;
    struct {
        IntSetting pde, bc, ic, method, every;
    } sample;
    struct {
        IntSetting ansatz, device, precision, seed, scaling;
        RealSetting tolerance, time_limit;
    } solve;
    struct {
        bool present;
        IntSetting steps, decay_every;
        RealSetting rate, decay;
    } adam;
    struct {
        bool present;
        IntSetting steps;
    } lbfgs, gauss_newton;
} Settings;

static inline int int_or(IntSetting setting, int fallback) {
    return setting.given ? setting.value : fallback;
}

static inline double real_or(RealSetting setting, double fallback) {
    return setting.given ? setting.value : fallback;
}

static inline bool settings_have_stages(const Settings *settings) {
    return settings->adam.present || settings->lbfgs.present || settings->gauss_newton.present;
}

enum {
    MAX_NETWORK_DEPTH = 64,
    MAX_NETWORK_WIDTH = 2048,
    MAX_FOURIER_FEATURES = 2048,
    MAX_NETWORK_WEIGHTS = 10000000, // depth times the square of width
    MAX_TERM_POINTS = 10000000,
    MAX_STEPS = 1000000000,
};

// Every key of every block. ENUM lists its words in the order of its enumeration. INTEGER and REAL
// have a minimum and a maximum, and POSITIVE a maximum. WEIGHTS are not stored in Settings.
#define SETTING_KEYS(ENUM, INTEGER, REAL, POSITIVE, WEIGHTS)                                       \
    ENUM(network, kind, "gated", "mlp")                                                            \
    INTEGER(network, depth, 1, MAX_NETWORK_DEPTH)                                                  \
    INTEGER(network, width, 1, MAX_NETWORK_WIDTH)                                                  \
    ENUM(network, activation, "tanh", "sin", "swish")                                              \
    INTEGER(network, fourier, 0, MAX_FOURIER_FEATURES)                                             \
    POSITIVE(network, fourier_scale, DBL_MAX)                                                      \
    ENUM(loss, norm, "mse", "mae", "huber")                                                        \
    POSITIVE(loss, huber_delta, DBL_MAX)                                                           \
    ENUM(loss, weighting, "fixed", "bounded", "uncertainty", "magnitude", "gradient")              \
    POSITIVE(loss, bound, DBL_MAX)                                                                 \
    WEIGHTS(loss, pde)                                                                             \
    WEIGHTS(loss, bc)                                                                              \
    WEIGHTS(loss, ic)                                                                              \
    WEIGHTS(loss, data)                                                                            \
    INTEGER(sample, pde, 1, MAX_TERM_POINTS)                                                       \
    INTEGER(sample, bc, 1, MAX_TERM_POINTS)                                                        \
    INTEGER(sample, ic, 1, MAX_TERM_POINTS)                                                        \
    ENUM(sample, method, "random", "sobol", "grid", "adaptive")                                    \
    INTEGER(sample, every, 0, MAX_STEPS)                                                           \
    ENUM(solve, ansatz, "auto", "network", "patches")                                              \
    ENUM(solve, device, "auto", "cpu", "cuda")                                                     \
    ENUM(solve, precision, "f32", "f64")                                                           \
    INTEGER(solve, seed, 0, INT_MAX)                                                               \
    REAL(solve, tolerance, 0, DBL_MAX)                                                             \
    POSITIVE(solve, time_limit, DBL_MAX)                                                           \
    ENUM(solve, scaling, "auto", "inputs")                                                         \
    INTEGER(adam, steps, 0, MAX_STEPS)                                                             \
    POSITIVE(adam, rate, DBL_MAX)                                                                  \
    POSITIVE(adam, decay, 1)                                                                       \
    INTEGER(adam, decay_every, 1, MAX_STEPS)                                                       \
    INTEGER(lbfgs, steps, 0, MAX_STEPS)                                                            \
    INTEGER(gauss_newton, steps, 0, MAX_STEPS)
// clang-format on

typedef enum { SETTING_ENUM, SETTING_INTEGER, SETTING_REAL, SETTING_WEIGHTS } SettingType;

typedef struct {
    const char *block, *name; // a stage's block is its optimiser: "adam"
    SettingType type;
    size_t offset; // in Settings
    double low, high;
    bool above_low;           // `low` itself is not allowed
    const char *const *words; // ends with NULL
} SettingKey;

// All the keys, block by block.
const SettingKey *settings_list_keys(size_t *count);

// Whether the block is written after `train`.
bool settings_is_stage(const char *block);

// Checks a block's name, and marks a stage as present. These four give false or NULL after
// reporting an error, with a suggestion where there is one.
bool settings_open_block(Settings *settings, const char *block, Span span,
                         Diagnostics *diagnostics);
const SettingKey *settings_find_key(const char *block, const char *name, Span span,
                                    Diagnostics *diagnostics);

// Setting a stage's key makes that stage present. The key's type is not SETTING_WEIGHTS.
bool settings_set_enum(Settings *settings, const SettingKey *key, const char *word, Span span,
                       Diagnostics *diagnostics);
bool settings_set_number(Settings *settings, const SettingKey *key, double number, Span span,
                         Diagnostics *diagnostics);

// Whether the key was given. If so, `value` gets its number, or the position of its word.
bool settings_get(const Settings *settings, const SettingKey *key, double *value);

// Each setting that is given in `overrides` replaces that of `settings`.
void settings_override(Settings *settings, const Settings *overrides);

// The settings that were given, as blocks that can be pasted into a file, one a line.
char *settings_to_text(Arena *arena, const Settings *settings);

const char *network_kind_name(NetworkKind kind);
const char *activation_name(Activation activation);
const char *norm_name(Norm norm);
const char *weighting_name(Weighting weighting);
const char *sample_method_name(SampleMethod method);
const char *precision_name(Precision precision);
const char *scaling_name(Scaling scaling);
