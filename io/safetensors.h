// The safetensors format: a JSON header, then the bytes of named tensors.
#pragma once

#include "support/diagnostics.h"

enum { STORED_MAX_RANK = 8, SAFETENSORS_MAX_HEADER = 4 * 1000 * 1000 };

// A tensor of another type is listed when read, but has no values.
typedef enum { STORED_F64, STORED_U8, STORED_OTHER } StoredType;

typedef struct {
    const char *name;
    StoredType type;
    int rank;
    size_t shape[STORED_MAX_RANK];
    const double *reals;        // of STORED_F64
    const unsigned char *bytes; // of STORED_U8; when read, a NUL follows them
} StoredTensor;

typedef struct {
    const char *key, *value;
} MetadataEntry;

typedef struct {
    const StoredTensor *tensors;
    int tensor_count;
    const MetadataEntry *metadata;
    int metadata_count;
    // When read: whether the file has a correct checksum. The caller reports a mismatch, since a
    // file of another kind or version needs a different message.
    bool verified;
} Safetensors;

// Adds a checksum of all the tensors and metadata. False after reporting an error, such as a name
// or value that is not UTF-8.
bool safetensors_write(FILE *stream, const Safetensors *contents, Diagnostics *diagnostics);

// NULL after reporting an error. The result does not point into the source.
const Safetensors *safetensors_parse(Arena *arena, const Source *source, Diagnostics *diagnostics);

// Each gives NULL if there is none of that name.
const StoredTensor *safetensors_find_tensor(const Safetensors *contents, const char *name);
const char *safetensors_find_metadata(const Safetensors *contents, const char *key);

// The product of its shape.
size_t stored_tensor_get_size(const StoredTensor *tensor);
