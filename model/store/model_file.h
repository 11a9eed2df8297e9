// A model as one safetensors file, which docs/model-format.md describes.
#pragma once

#include "io/file.h"
#include "model/model.h"

enum { MODEL_FORMAT = 2 };

#define MODEL_FILE_NAME "model.safetensors"

// Writes a solved model. Returns false after reporting an error.
bool model_write(const Model *model, FILE *stream, Diagnostics *diagnostics);
bool model_save(const Model *model, const char *path, Durability durability,
                Diagnostics *diagnostics);

// These read no other file. Returns nullptr after reporting an error.
Model *model_parse(const Source *bytes, Diagnostics *diagnostics);
Model *model_load(const char *path, Diagnostics *diagnostics);

// Whether `path` is an output directory with a model, or a file that has a model's signature.
bool path_is_model(const char *path);

// Reads a .pde file, and refuses a model file. Returns nullptr after reporting an error.
const Source *read_problem_file(Arena *arena, const char *path, Diagnostics *diagnostics);

// The JSON object that `pdec run --json` prints. `model_path` may be nullptr.
const char *model_format_summary_json(const Model *model, Arena *arena, const char *model_path);
