#include "model/store/model_file.h"

#include "io/file.h"
#include "lexer/lexer.h"
#include "model/inputs.h"
#include "model/overwrite.h"
#include "model/store/stored.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const size_t max_model_bytes = (size_t)8 << 30U;

static json_t *pack_progress(Packer *packer, const Model *model) {
    const RunRecord *run = &model->run;
    if (run->error_modes.noise_mode_count > 0 && model->problem->info.unknown_count > 0)
        pack_reals(packer, "covariance_factor", run->error_modes.unknown_changes,
                   (size_t)model->problem->info.unknown_count,
                   &(size_t){(size_t)run->error_modes.noise_mode_count});
    pack_reals(packer, "history", run->history.rows, (size_t)run->history.count,
               &(size_t){(size_t)run->history.width});
    if (run->state_count > 0)
        pack_reals(packer, "state", run->state, run->state_count, nullptr);
    return json_pack("{s:I}", "history_stride", (json_int_t)run->history.stride);
}

static json_t *pack_solution(Packer *packer, const Model *model) {
    if (model->run.solution->family)
        return pack_family(packer, model);
    return model->run.solution->patches ? pack_patches(packer, model)
                                        : pack_networks(packer, model);
}

bool model_write(const Model *model, FILE *stream, Diagnostics *diagnostics) {
    Arena arena = {0};
    Packer packer = {.arena = &arena};
    const char *problem = json_to_text(&arena, pack_problem(&packer, model), DBL_DECIMAL_DIG);
    const char *solution = json_to_text(&arena, pack_solution(&packer, model), DBL_DECIMAL_DIG);
    const char *progress = json_to_text(&arena, pack_progress(&packer, model), 0);
    MetadataEntry metadata[] = {
        {"format", "pdec"},
        {"format_version", arena_format(&arena, "%d", MODEL_FORMAT)},
        {"written_by", "pdec " PDEC_VERSION},
        {"problem", problem},
        {"solution", solution},
        {"summary", json_to_text(&arena, pack_summary(model, nullptr), DBL_DECIMAL_DIG)},
        {"progress", progress},
    };
    Safetensors file = {.tensors = packer.tensors,
                        .tensor_count = packer.tensor_count,
                        .metadata = metadata,
                        .metadata_count = COUNT_OF(metadata)};
    bool written = safetensors_write(stream, &file, diagnostics);
    arena_free(&arena);
    return written;
}

bool model_save(const Model *model, const char *path, Durability durability,
                Diagnostics *diagnostics) {
    OutputFile file;
    if (!model_require_solved(model, diagnostics) ||
        !model_check_not_input(model, path, diagnostics) || !output_open(&file, path, diagnostics))
        return false;
    if (model_write(model, file.stream, diagnostics))
        return output_commit(&file, durability, diagnostics);
    output_discard(&file);
    return false;
}

// Format 1 has no "ansatz".
static bool unpack_solution(Unpacker *unpacker, json_t *json, Model *model) {
    const char *ansatz = "network";
    json_unpack(json, "{s?s}", "ansatz", &ansatz);
    if (strcmp(ansatz, "patch_family") == 0)
        return unpack_family(unpacker, json, model);
    if (strcmp(ansatz, "patches") == 0)
        return unpack_patches(unpacker, json, model);
    return strcmp(ansatz, "network") == 0 ? unpack_networks(unpacker, json, model)
                                          : unpack_fail(unpacker, "its ansatz is unknown");
}

// Puts the columns of the stored history in the order of the problem's terms.
static History remap_history(const Unpacker *unpacker, const StoredTensor *stored, Model *model) {
    int term_count = model->problem->info.term_count;
    History history = {.count = (int)stored->shape[0], .width = HISTORY_TERMS + 2 * term_count};
    double *cell = history.rows =
        ARENA_ARRAY(&model->run.arena, double, history.count *history.width);
    for (size_t row = 0; row < stored->shape[0]; row++) {
        const double *source = stored->reals + row * stored->shape[1];
        for (int i = 0; i < HISTORY_TERMS; i++)
            *cell++ = *source++;
        for (int part = 0; part < 2; part++, source += unpacker->stored_term_count)
            for (int term = 0; term < term_count; term++) {
                size_t index = unpacker->stored_term_indices[term];
                *cell++ = index == SIZE_MAX ? NAN : source[index];
            }
    }
    return history;
}

static bool unpack_covariance(Unpacker *unpacker, Model *model) {
    const StoredTensor *tensor = safetensors_find_tensor(unpacker->file, "covariance_factor");
    if (!tensor)
        return true;
    size_t row_count = (size_t)model->problem->info.unknown_count, column_count = tensor->shape[1];
    if (tensor->rank != 2 || row_count == 0 || column_count > INT_MAX / row_count ||
        !unpack_reals(unpacker, "covariance_factor", row_count, &column_count))
        return unpack_fail(unpacker, "its 'covariance_factor' is malformed");
    model->run.error_modes =
        (ErrorModes){.noise_mode_count = (int)column_count,
                     .unknown_changes = ARENA_COPY(&model->run.arena, double, tensor->reals,
                                                   row_count *column_count)};
    return true;
}

static bool unpack_progress(Unpacker *unpacker, json_t *json, Model *model) {
    RunRecord *run = &model->run;
    size_t width = HISTORY_TERMS + 2 * unpacker->stored_term_count;
    const StoredTensor *rows = unpack_reals(unpacker, "history", ANY_ROWS, &width);
    json_int_t stride = json_integer_value(json_object_get(json, "history_stride"));
    if (!rows || rows->shape[0] > MAX_HISTORY_ROWS || stride < 1 || stride > MAX_STEPS)
        return unpack_fail(unpacker, "its history is malformed");
    run->history = remap_history(unpacker, rows, model);
    run->history.stride = (long)stride;
    if (!unpack_covariance(unpacker, model))
        return false;
    if (!safetensors_find_tensor(unpacker->file, "state"))
        return true;
    const StoredTensor *state = unpack_reals(unpacker, "state", ANY_ROWS, nullptr);
    if (state) {
        run->state_count = state->shape[0];
        run->state = ARENA_COPY(&run->arena, double, state->reals, run->state_count);
    }
    return state != nullptr;
}

// Returns nullptr if it is missing or malformed.
static json_t *load_part(Unpacker *unpacker, const char *key) {
    const char *text = safetensors_find_metadata(unpacker->file, key);
    json_t *json = text ? json_parse(text, strlen(text), 0, nullptr) : nullptr;
    if (!json)
        unpack_fail(unpacker, "its '%s' is missing or is not JSON", key);
    return json;
}

static bool unpack_part(Unpacker *unpacker, const char *key,
                        bool (*unpack)(Unpacker *unpacker, json_t *json, Model *model),
                        Model *model) {
    json_t *json = load_part(unpacker, key);
    bool unpacked = json && unpack(unpacker, json, model);
    json_decref(json);
    return unpacked;
}

static Model *unpack_model(Unpacker *unpacker, Diagnostics *diagnostics) {
    Inputs *inputs = inputs_create();
    json_t *json = load_part(unpacker, "problem");
    CompileOptions options;
    Diagnostics compiling = {0};
    Model *model = json && unpack_problem(unpacker, json, inputs, &options)
                       ? model_compile(&options, inputs, &compiling)
                       : nullptr;
    json_decref(json);
    diagnostics_copy_errors(diagnostics, &compiling);
    diagnostics_free(&compiling);
    if (!model) {
        unpack_fail(unpacker, "the problem in it does not compile");
        inputs_free(inputs);
        return nullptr;
    }
    if (unpack_part(unpacker, "solution", unpack_solution, model) &&
        unpack_part(unpacker, "summary", unpack_summary, model) &&
        unpack_part(unpacker, "progress", unpack_progress, model))
        return model;
    model_free(model);
    return nullptr;
}

static bool check_format(const Safetensors *file, const char *path, Diagnostics *diagnostics) {
    const char *format = safetensors_find_metadata(file, "format");
    const char *version = safetensors_find_metadata(file, "format_version");
    char *end = nullptr;
    long number = version ? strtol(version, &end, 10) : 0;
    if (!format || strcmp(format, "pdec") != 0 || number < 1 || *end)
        return report_error(diagnostics, (Span){0},
                            "'%s' is a safetensors file, but not a pdec model", path);
    if (number > MODEL_FORMAT)
        return report_error(
            diagnostics, (Span){0},
            "'%s' has format version %ld, which needs a newer pdec: pdec " PDEC_VERSION
            " reads up to version %d",
            path, number, MODEL_FORMAT);
    return file->verified ||
           report_error(diagnostics, (Span){0},
                        "the model '%s' is corrupt: its contents do not match its checksum", path);
}

Model *model_parse(const Source *bytes, Diagnostics *diagnostics) {
    Arena arena = {0};
    Unpacker unpacker = {.arena = &arena, .file = safetensors_parse(&arena, bytes, diagnostics)};
    Model *model = unpacker.file && check_format(unpacker.file, bytes->name, diagnostics)
                       ? unpack_model(&unpacker, diagnostics)
                       : nullptr;
    if (unpacker.error)
        report_error(diagnostics, (Span){0}, "the model '%s' is corrupt: %s", bytes->name,
                     unpacker.error);
    arena_free(&arena);
    return model;
}

static const char *get_model_path(Arena *arena, const char *path) {
    struct stat status;
    bool directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return directory ? arena_format(arena, "%s%s" MODEL_FILE_NAME, path,
                                    path_ends_with(path, "/") ? "" : "/")
                     : path;
}

bool path_is_model(const char *path) {
    Arena arena = {0};
    const char *file = get_model_path(&arena, path);
    struct stat status;
    // A pipe can be read only once, so it is not inspected.
    FILE *stream =
        stat(file, &status) == 0 && S_ISREG(status.st_mode) ? fopen(file, "rbe") : nullptr;
    // The header's length is far below 2^32, and the header is a JSON object.
    char start[9];
    bool holds =
        stream &&
        (path_ends_with(file, ".safetensors") ||
         (fread(start, sizeof start, 1, stream) == 1 && memcmp(start + 4, "\0\0\0\0{", 5) == 0));
    if (stream)
        fclose(stream);
    arena_free(&arena);
    return holds;
}

Model *model_load(const char *path, Diagnostics *diagnostics) {
    if (path_ends_with(path, ".pde") && !path_is_model(path) && access(path, F_OK) == 0) {
        report_error(diagnostics, (Span){0},
                     "'%s' is a problem, not a model; 'pdec run' solves it and writes the model",
                     path);
        return nullptr;
    }
    Arena arena = {0};
    const Source *bytes =
        file_read(&arena, get_model_path(&arena, path), max_model_bytes, (Span){0}, diagnostics);
    Model *model = bytes ? model_parse(bytes, diagnostics) : nullptr;
    arena_free(&arena);
    return model;
}

const Source *read_problem_file(Arena *arena, const char *path, Diagnostics *diagnostics) {
    if (!path_is_model(path))
        return file_read(arena, path, MAX_SOURCE_BYTES, (Span){0}, diagnostics);
    report_error(diagnostics, (Span){0}, "'%s' is a saved model, not a .pde file", path);
    return nullptr;
}
