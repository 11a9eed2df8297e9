// The parts of a model file. Each is a JSON value in the metadata, and perhaps some tensors.
#pragma once

#include "io/json.h"
#include "io/safetensors.h"
#include "model/compile.h"

#include <math.h>

typedef struct {
    Arena *arena;
    StoredTensor *tensors;
    int tensor_count;
    const char *prefix; // of the names of new tensors, or nullptr
} Packer;

// The values are not copied. With no `columns` the tensor is a vector.
void pack_reals(Packer *packer, const char *name, const double *values, size_t rows,
                const size_t *columns);

// The same for a matrix that the caller then fills.
double *pack_matrix(Packer *packer, const char *name, size_t rows, size_t columns);

typedef struct {
    Arena *arena;
    const Safetensors *file;
    const char *error; // the first error
    size_t stored_term_count;
    size_t *stored_term_indices; // for each term of the problem, or SIZE_MAX; set with the summary
    const char *prefix;          // as in Packer
} Unpacker;

// Always false, so that a failing function can return it.
bool unpack_fail(Unpacker *unpacker, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define ANY_ROWS SIZE_MAX

// A tensor of doubles of the shape that pack_reals would give it, or nullptr.
const StoredTensor *unpack_reals(Unpacker *unpacker, const char *name, size_t rows,
                                 const size_t *columns);

static inline bool is_integer_in(double value, double low, double high) {
    return value >= low && value <= high && value == floor(value);
}

static inline bool is_interval(const double *ends) {
    return ends[0] < ends[1] && isfinite(ends[1] - ends[0]);
}

json_t *pack_problem(Packer *packer, const Model *model);
bool unpack_problem(Unpacker *unpacker, json_t *json, Inputs *inputs, CompileOptions *options);

json_t *pack_networks(Packer *packer, const Model *model);
bool unpack_networks(Unpacker *unpacker, json_t *json, Model *model);

json_t *pack_patches(Packer *packer, const Model *model);
bool unpack_patches(Unpacker *unpacker, json_t *json, Model *model);

// The parts that a family shares with one patch solution. `patches` has its axis and field counts.
json_t *pack_field_names(const ProblemInfo *info);
json_t *pack_patch_tree(Packer *packer, const PatchSolution *patches);
bool patches_match_problem(const json_t *json, const ProblemInfo *info, int axis_count);
bool unpack_patch_tree(Unpacker *unpacker, json_t *json, Arena *arena, PatchSolution *patches);

json_t *pack_family(Packer *packer, const Model *model);
bool unpack_family(Unpacker *unpacker, json_t *json, Model *model);

json_t *pack_summary(const Model *model, const char *model_path);
bool unpack_summary(Unpacker *unpacker, json_t *json, Model *model);
