#include "io/safetensors.h"

#include "io/json.h"
#include "io/text.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { SIZE_BYTES = 8, QUOTED_CHARACTERS = 160 };

static const char metadata_key[] = "__metadata__", checksum_key[] = "checksum";

size_t stored_tensor_get_size(const StoredTensor *tensor) {
    size_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= tensor->shape[i];
    return count;
}

static size_t get_element_size(StoredType type) {
    return type == STORED_F64 ? sizeof(double) : type == STORED_U8;
}

static size_t get_byte_count(const StoredTensor *tensor) {
    return stored_tensor_get_size(tensor) * get_element_size(tensor->type);
}

static const unsigned char *get_data(const StoredTensor *tensor) {
    return tensor->type == STORED_F64 ? (const unsigned char *)tensor->reals : tensor->bytes;
}

static uLong add_to_crc(uLong crc, const unsigned char *bytes, size_t length) {
    return length ? crc32_z(crc, bytes, length) : crc;
}

static uLong add_text_to_crc(uLong crc, const char *text) {
    return add_to_crc(crc, (const unsigned char *)text, strlen(text) + 1);
}

typedef struct {
    char text[9];
} Checksum;

// The sum of a CRC-32 of each entry, so it survives a program that saves them in another order.
static Checksum compute_checksum(const Safetensors *contents) {
    uint32_t sum = 0;
    for (int i = 0; i < contents->metadata_count; i++) {
        MetadataEntry entry = contents->metadata[i];
        if (strcmp(entry.key, checksum_key) != 0)
            sum += (uint32_t)add_text_to_crc(add_text_to_crc(0, entry.key), entry.value);
    }
    for (int i = 0; i < contents->tensor_count; i++) {
        const StoredTensor *tensor = &contents->tensors[i];
        uLong crc = add_text_to_crc(0, tensor->name);
        for (int axis = 0; axis < tensor->rank; axis++) {
            uint64_t extent = tensor->shape[axis];
            crc = add_to_crc(crc, (const unsigned char *)&extent, sizeof extent);
        }
        sum += (uint32_t)add_to_crc(crc, get_data(tensor), get_byte_count(tensor));
    }
    Checksum checksum;
    snprintf(checksum.text, sizeof checksum.text, "%08x", sum);
    return checksum;
}

// Doubles are written first, so that they are aligned.
static const StoredType types_in_order[] = {STORED_F64, STORED_U8};

static json_t *describe_tensor(const StoredTensor *tensor, size_t offset) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer((json_int_t)tensor->shape[axis]));
    size_t end = offset + get_byte_count(tensor);
    return json_pack("{ss so s[II]}", "dtype", tensor->type == STORED_F64 ? "F64" : "U8", "shape",
                     shape, "data_offsets", (json_int_t)offset, (json_int_t)end);
}

// The caller frees the text. NULL if some name or value is not UTF-8.
static char *make_header(const Safetensors *contents) {
    json_t *header = json_object(), *metadata = json_object();
    int failures = 0;
    for (int i = 0; i < contents->metadata_count; i++)
        failures |= json_object_set_new(metadata, contents->metadata[i].key,
                                        json_string(contents->metadata[i].value));
    json_object_set_new(metadata, checksum_key, json_string(compute_checksum(contents).text));
    json_object_set_new(header, metadata_key, metadata);
    size_t offset = 0;
    for (size_t pass = 0; pass < COUNT_OF(types_in_order); pass++) {
        for (int i = 0; i < contents->tensor_count; i++) {
            const StoredTensor *tensor = &contents->tensors[i];
            if (tensor->type != types_in_order[pass])
                continue;
            failures |= json_object_set_new(header, tensor->name, describe_tensor(tensor, offset));
            offset += get_byte_count(tensor);
        }
    }
    char *text = failures ? nullptr : json_dumps(header, JSON_COMPACT);
    json_decref(header);
    return text;
}

bool safetensors_write(FILE *stream, const Safetensors *contents, Diagnostics *diagnostics) {
    char *header = make_header(contents);
    if (!header)
        return report_error(diagnostics, (Span){0}, "cannot save a name that is not UTF-8");
    uint64_t size = (strlen(header) + SIZE_BYTES - 1) / SIZE_BYTES * SIZE_BYTES;
    if (size <= SAFETENSORS_MAX_HEADER) {
        fwrite(&size, sizeof size, 1, stream);
        fprintf(stream, "%-*s", (int)size, header);
    }
    free(header);
    if (size > SAFETENSORS_MAX_HEADER)
        return report_error(diagnostics, (Span){0}, "cannot save a header of more than %d MB",
                            SAFETENSORS_MAX_HEADER / 1000000);
    for (size_t pass = 0; pass < COUNT_OF(types_in_order); pass++) {
        for (int i = 0; i < contents->tensor_count; i++) {
            const StoredTensor *tensor = &contents->tensors[i];
            if (tensor->type == types_in_order[pass] && get_byte_count(tensor) > 0)
                fwrite(get_data(tensor), 1, get_byte_count(tensor), stream);
        }
    }
    return true;
}

typedef struct {
    Arena *arena;
    const Source *source;
    Diagnostics *diagnostics;
    const char *data;
    size_t data_length, data_claimed;
} Reader;

// `detail` may quote the file, so it is sanitised.
static bool report_invalid(const Reader *reader, const char *state, const char *detail) {
    return report_error(reader->diagnostics, (Span){0}, "%s is %s: %s", reader->source->name, state,
                        text_sanitise(reader->arena, detail, strlen(detail), QUOTED_CHARACTERS));
}

static bool report_invalid_tensor(const Reader *reader, const char *state, const char *name,
                                  const char *reason) {
    return report_invalid(reader, state,
                          arena_format(reader->arena, "the tensor '%s' %s", name, reason));
}

static const char *copy_text(const Reader *reader, const char *text) {
    return arena_copy_string(reader->arena, text, strlen(text));
}

static bool read_shape(const json_t *shape, StoredTensor *tensor) {
    if (!json_is_array(shape) || json_array_size(shape) > STORED_MAX_RANK)
        return false;
    tensor->rank = (int)json_array_size(shape);
    size_t bound = sizeof(double);
    for (int axis = 0; axis < tensor->rank; axis++) {
        const json_t *extent = json_array_get(shape, (size_t)axis);
        if (!json_is_integer(extent) || json_integer_value(extent) < 0)
            return false;
        tensor->shape[axis] = (size_t)json_integer_value(extent);
        if (tensor->shape[axis] > 0 && __builtin_mul_overflow(bound, tensor->shape[axis], &bound))
            return false;
    }
    return true;
}

static bool read_tensor(Reader *reader, const char *name, json_t *entry, StoredTensor *tensor) {
    const char *type = nullptr;
    json_t *shape = nullptr;
    json_int_t begin = 0, end = 0;
    if (json_unpack(entry, "{ss so s[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0 ||
        !read_shape(shape, tensor) || begin < 0 || end < begin)
        return report_invalid_tensor(reader, "damaged", name,
                                     "has no valid type, shape and offsets");
    tensor->name = copy_text(reader, name);
    tensor->type = STORED_OTHER;
    if (strcmp(type, "F64") == 0)
        tensor->type = STORED_F64;
    else if (strcmp(type, "U8") == 0)
        tensor->type = STORED_U8;

    size_t length = (size_t)(end - begin);
    if (tensor->type != STORED_OTHER && length != get_byte_count(tensor))
        return report_invalid_tensor(reader, "damaged", name,
                                     "has a size that does not fit its shape");
    if ((size_t)end > reader->data_length)
        return report_invalid_tensor(reader, "cut short", name, "goes past its end");
    reader->data_claimed += length;
    if (reader->data_claimed > reader->data_length)
        return report_invalid_tensor(reader, "damaged", name, "overlaps another");
    if (tensor->type == STORED_F64)
        tensor->reals =
            ARENA_COPY(reader->arena, double, reader->data + begin, stored_tensor_get_size(tensor));
    else if (tensor->type == STORED_U8)
        tensor->bytes =
            (unsigned char *)arena_copy_string(reader->arena, reader->data + begin, length);
    return true;
}

static bool read_metadata(const Reader *reader, json_t *object, Safetensors *contents) {
    MetadataEntry *entries = ARENA_ARRAY(reader->arena, MetadataEntry, json_object_size(object));
    contents->metadata = entries;
    const char *key = nullptr;
    json_t *value = nullptr;
    json_object_foreach(object, key, value) {
        if (!json_is_string(value))
            return report_invalid(reader, "damaged", "its metadata holds more than text");
        entries[contents->metadata_count++] =
            (MetadataEntry){copy_text(reader, key), copy_text(reader, json_string_value(value))};
    }
    return true;
}

static bool read_entries(Reader *reader, json_t *header, Safetensors *contents) {
    StoredTensor *tensors = ARENA_ARRAY(reader->arena, StoredTensor, json_object_size(header));
    contents->tensors = tensors;
    const char *name = nullptr;
    json_t *entry = nullptr;
    json_object_foreach(header, name, entry) {
        bool ok = strcmp(name, metadata_key) == 0
                      ? read_metadata(reader, entry, contents)
                      : read_tensor(reader, name, entry, &tensors[contents->tensor_count++]);
        if (!ok)
            return false;
    }
    return reader->data_claimed == reader->data_length ||
           report_invalid(reader, "damaged", "it has bytes that belong to no tensor");
}

static bool read_contents(Reader *reader, Safetensors *contents) {
    const Source *source = reader->source;
    if (source->length <= SIZE_BYTES)
        return report_invalid(reader, "cut short",
                              source->length ? "it has no header" : "it is empty");
    uint64_t size = 0;
    memcpy(&size, source->text, sizeof size);
    if (source->text[SIZE_BYTES] != '{')
        return report_invalid(reader, "not a safetensors file", "it does not start with a header");
    if (size > SAFETENSORS_MAX_HEADER)
        return report_invalid(reader, "damaged",
                              "its header is said to be larger than the limit of 4 MB");
    if (size > source->length - SIZE_BYTES)
        return report_invalid(reader, "cut short", "it ends inside its header");
    reader->data = source->text + SIZE_BYTES + size;
    reader->data_length = source->length - SIZE_BYTES - size;
    json_error_t error;
    json_t *header = json_parse(source->text + SIZE_BYTES, size, JSON_REJECT_DUPLICATES, &error);
    bool ok = header ? read_entries(reader, header, contents)
                     : report_invalid(reader, "damaged",
                                      arena_format(reader->arena, "in its header, %s", error.text));
    json_decref(header);
    return ok;
}

const Safetensors *safetensors_parse(Arena *arena, const Source *source, Diagnostics *diagnostics) {
    Reader reader = {.arena = arena, .source = source, .diagnostics = diagnostics};
    Safetensors *contents = ARENA_NEW(arena, Safetensors);
    if (!read_contents(&reader, contents))
        return nullptr;
    const char *expected = safetensors_find_metadata(contents, checksum_key);
    contents->verified = expected && strcmp(expected, compute_checksum(contents).text) == 0;
    return contents;
}

const StoredTensor *safetensors_find_tensor(const Safetensors *contents, const char *name) {
    for (int i = 0; i < contents->tensor_count; i++)
        if (strcmp(contents->tensors[i].name, name) == 0)
            return &contents->tensors[i];
    return nullptr;
}

const char *safetensors_find_metadata(const Safetensors *contents, const char *key) {
    for (int i = 0; i < contents->metadata_count; i++)
        if (strcmp(contents->metadata[i].key, key) == 0)
            return contents->metadata[i].value;
    return nullptr;
}
