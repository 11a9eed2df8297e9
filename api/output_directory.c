#include "api/output_directory.h"

#include "api/call.h"
#include "io/file.h"
#include "model/compile.h"
#include "model/inputs.h"
#include "model/outputs.h"
#include "model/overwrite.h"
#include "model/store/model_file.h"
#include "model/store/output_manifest.h"
#include "report/results.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECKPOINT_NAME "checkpoint.safetensors"
#define EARLIER_CHECKPOINT_NAME "earlier-checkpoint.safetensors"
#define SUMMARY_NAME "summary.json"

enum { SPARE_BYTES = 4 * 1000 * 1000 }; // for the results, and a model's header and history

struct pdec_folder {
    OutputManifest manifest;
    const char *model_path;
    bool owns_checkpoint; // this run wrote it or resumed from it
};

typedef struct {
    const char **items;
    int count;
} FileNameList;

// In commit order. The model is installed before the checkpoints are removed, so a crash loses
// neither.
static FileNameList list_file_names(Arena *arena) {
    FileNameList names = {0};
    ARENA_PUSH(arena, const char *, names.items, names.count) = MODEL_FILE_NAME;
    ARENA_PUSH(arena, const char *, names.items, names.count) = SUMMARY_NAME;
    for (int i = 0; i < RESULT_FILE_COUNT; i++)
        ARENA_PUSH(arena, const char *, names.items, names.count) = results_get_file_name(i);
    ARENA_PUSH(arena, const char *, names.items, names.count) = EARLIER_CHECKPOINT_NAME;
    ARENA_PUSH(arena, const char *, names.items, names.count) = CHECKPOINT_NAME;
    return names;
}

static const char *join_path(Arena *arena, const char *directory, const char *name) {
    return arena_format(arena, "%s%s", directory, name);
}

static size_t estimate_model_bytes(Arena *arena, const Model *model) {
    const ProblemInfo *info = &model->problem->info;
    size_t numbers =
        layout_create(arena, info, solve_first_request(info).architecture)->weight_count;
    for (int i = 0; i < model->inputs->table_count; i++)
        numbers +=
            model->inputs->tables[i]->row_count * (size_t)model->inputs->tables[i]->column_count;
    return numbers * sizeof(double) + SPARE_BYTES;
}

bool output_directory_check_names(const OutputManifest *manifest, const char *const *names,
                                  int count, const Model *model, ApiCall *call) {
    for (int i = 0; i < count; i++)
        if (!model_check_not_input(model, join_path(&call->arena, manifest->directory, names[i]),
                                   &call->diagnostics))
            return false;
    const char *unmanaged = "";
    for (int i = 0; i < count; i++)
        if (manifest_get_ownership(manifest, names[i]) == FILE_UNMANAGED)
            unmanaged =
                arena_format(&call->arena, "%s%s%s, ", unmanaged, manifest->directory, names[i]);
    if (*unmanaged)
        return report_error(&call->diagnostics, (Span){0},
                            "this run would replace %swhich pdec did not write, or which changed "
                            "since; move that away, or choose another directory",
                            unmanaged);
    return true;
}

static bool open_directory(pdec_folder *directory, const char *path, const Model *model,
                           ApiCall *call) {
    OutputManifest *manifest = &directory->manifest;
    if (!manifest_open(manifest, path, &call->diagnostics))
        return false;
    FileNameList names = list_file_names(&call->arena);
    if (!output_directory_check_names(manifest, names.items, names.count, model, call))
        return false;
    return manifest_check_free_space(manifest, estimate_model_bytes(&call->arena, model),
                                     &call->diagnostics);
}

pdec_folder *pdec_folder_open(const char *path, const pdec_model *model, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    pdec_folder *directory = calloc(1, sizeof *directory);
    if (!directory)
        abort();
    if (call_end(&call, open_directory(directory, path, model, &call)))
        return directory;
    pdec_folder_close(directory);
    return nullptr;
}

void pdec_folder_close(pdec_folder *directory) {
    if (directory)
        manifest_close(&directory->manifest);
    free(directory);
}

const char *pdec_folder_model_path(const pdec_folder *directory) {
    return directory->model_path;
}

// Returns nullptr if the file is missing or unreadable.
static Model *try_load_model(const pdec_folder *directory, const char *name) {
    Diagnostics discarded = {0};
    Model *model =
        model_load(join_path(&discarded.arena, directory->manifest.directory, name), &discarded);
    diagnostics_free(&discarded);
    return model;
}

// Adopts the saved run if it is of the same problem and has more than `steps` steps. Frees `saved`.
static bool adopt_run_if_later(Model *model, Model *saved, long steps) {
    bool taken =
        saved && saved->run.summary.steps > steps && problems_equal(saved->problem, model->problem);
    if (taken)
        model_move_run(model, saved);
    else
        pdec_model_free(saved);
    return taken;
}

static bool resume_checkpoint(pdec_folder *directory, Model *model, const char *path,
                              Diagnostics *diagnostics) {
    Model *latest = model_load(path, diagnostics);
    if (!latest)
        return false;
    directory->owns_checkpoint = adopt_run_if_later(model, latest, -1);
    return adopt_run_if_later(model, try_load_model(directory, EARLIER_CHECKPOINT_NAME),
                              directory->owns_checkpoint ? model->run.summary.steps : -1) ||
           directory->owns_checkpoint ||
           report_error(diagnostics, (Span){0},
                        "%s is of a different problem: its equations, data, params or settings "
                        "are not these; to start again, omit --resume",
                        path);
}

// An unconverged run that is given more time becomes the first guess of a new one.
static bool adopt_ended_run(const pdec_folder *directory, Model *model) {
    Model *saved = try_load_model(directory, MODEL_FILE_NAME);
    if (!saved)
        return false;
    RealSetting previous = saved->problem->info.settings.solve.time_limit;
    RealSetting limit = model->problem->info.settings.solve.time_limit;
    double elapsed = saved->run.summary.train_seconds;
    bool has_more_time = limit.given ? limit.value > real_or(previous, elapsed) : previous.given;
    if (!adopt_run_if_later(model, saved, -1))
        return false;
    model->run.outdated = has_more_time && model->run.summary.status == SOLVE_NOT_CONVERGED;
    return true;
}

static bool resume_run(pdec_folder *directory, Model *model, ApiCall *call) {
    Diagnostics *diagnostics = &call->diagnostics;
    const char *path = join_path(&call->arena, directory->manifest.directory, CHECKPOINT_NAME);
    if (access(path, F_OK) == 0) {
        if (!resume_checkpoint(directory, model, path, diagnostics))
            return false;
    } else if (!adopt_ended_run(directory, model)) {
        report_note(diagnostics, (Span){0}, "%s has no checkpoint, so this run starts from step 0",
                    directory->manifest.directory);
        return true;
    }
    model_compute_outputs(model, diagnostics); // they may differ from those of the saved problem
    const RunRecord *run = &model->run;
    if (run->state_count > 0)
        report_note(diagnostics, (Span){0}, "resuming from step %ld", run->summary.steps);
    else if (run->outdated || run->summary.status == SOLVE_INTERRUPTED)
        report_note(diagnostics, (Span){0}, "resuming with the saved solution as the first guess");
    else
        report_note(diagnostics, (Span){0}, "this run has already ended, after %ld steps",
                    run->summary.steps);
    return true;
}

bool pdec_folder_resume(pdec_folder *directory, pdec_model *model, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, resume_run(directory, model, &call));
}

// Another run's checkpoint, if its training time exceeds that of the existing backup.
static Model *find_checkpoint_to_back_up(const pdec_folder *directory) {
    Model *latest =
        directory->owns_checkpoint ? nullptr : try_load_model(directory, CHECKPOINT_NAME);
    Model *earlier = latest ? try_load_model(directory, EARLIER_CHECKPOINT_NAME) : nullptr;
    if (earlier && earlier->run.summary.train_seconds > latest->run.summary.train_seconds) {
        pdec_model_free(latest);
        latest = nullptr;
    }
    pdec_model_free(earlier);
    return latest;
}

// Backs up another run's checkpoint first, so that omitting --resume loses nothing. Returns the
// path, or nullptr after reporting an error.
static const char *write_checkpoint(pdec_folder *directory, const Model *model, Arena *arena,
                                    Diagnostics *diagnostics) {
    static const char *const names[] = {EARLIER_CHECKPOINT_NAME, CHECKPOINT_NAME};
    const OutputManifest *manifest = &directory->manifest;
    Model *kept = find_checkpoint_to_back_up(directory);
    int count = kept ? 2 : 1;
    bool staged = (!kept || model_save(kept, join_path(arena, manifest->staging, names[0]),
                                       OUTPUT_UNSYNCED, diagnostics)) &&
                  model_save(model, join_path(arena, manifest->staging, names[1]), OUTPUT_UNSYNCED,
                             diagnostics);
    pdec_model_free(kept);
    const char **paths =
        staged ? manifest_commit(manifest, arena, names + 2 - count, count, diagnostics) : nullptr;
    directory->owns_checkpoint |= paths != nullptr;
    return paths ? paths[count - 1] : nullptr;
}

bool output_directory_write_checkpoint(pdec_folder *directory, const Model *model,
                                       Diagnostics *diagnostics) {
    Arena arena = {0};
    bool written = write_checkpoint(directory, model, &arena, diagnostics) != nullptr;
    arena_free(&arena);
    return written;
}

static bool has_finished_run(const pdec_folder *directory) {
    Model *earlier = try_load_model(directory, MODEL_FILE_NAME);
    bool finished = earlier && earlier->run.summary.status != SOLVE_INTERRUPTED;
    pdec_model_free(earlier);
    return finished;
}

static void stage_results(const pdec_folder *directory, Model *model, ApiCall *call) {
    const OutputManifest *manifest = &directory->manifest;
    Arena *arena = &call->arena;
    const char *summary =
        arena_format(arena, "%s\n",
                     model_format_summary_json(
                         model, arena, join_path(arena, manifest->directory, MODEL_FILE_NAME)));
    file_write(join_path(arena, manifest->staging, SUMMARY_NAME), summary, strlen(summary),
               OUTPUT_UNSYNCED, &call->diagnostics);
    results_write(model, manifest->staging, &call->diagnostics);
}

// The model is committed even if a result file fails, and stale result files are removed.
static bool write_run(pdec_folder *directory, Model *model, ApiCall *call) {
    OutputManifest *manifest = &directory->manifest;
    Arena *arena = &call->arena;
    Diagnostics *diagnostics = &call->diagnostics;
    if (!model_require_solved(model, diagnostics))
        return false;
    FileNameList names = list_file_names(arena);
    if (model->run.summary.status == SOLVE_INTERRUPTED) {
        directory->model_path = write_checkpoint(directory, model, &manifest->arena, diagnostics);
        if (!directory->model_path || has_finished_run(directory))
            return directory->model_path != nullptr;
        names.count -= 2;
    }
    if (!model_save(model, join_path(arena, manifest->staging, MODEL_FILE_NAME), OUTPUT_UNSYNCED,
                    diagnostics))
        return false;
    stage_results(directory, model, call);
    const char **paths =
        manifest_commit(manifest, &manifest->arena, names.items, names.count, diagnostics);
    if (paths)
        directory->model_path = paths[0];
    return diagnostics->error_count == 0;
}

bool pdec_folder_write(pdec_folder *directory, pdec_model *model, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, write_run(directory, model, &call));
}
