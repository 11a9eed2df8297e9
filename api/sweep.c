// Entry points that record a series of solves.
#include "report/sweep.h"

#include "api/output_directory.h"
#include "io/file.h"

#include <stdlib.h>

static const char *const file_names[] = {"sweep.csv", "sweep.png"};

struct pdec_sweep {
    OutputManifest manifest;
    SweepTable table; // in the manifest's arena
};

pdec_sweep *pdec_sweep_open(const char *path, const char *parameter, const pdec_model *model,
                            pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    pdec_sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep)
        abort();
    bool opened = manifest_open(&sweep->manifest, path, &call.diagnostics) &&
                  output_directory_check_names(&sweep->manifest, file_names, COUNT_OF(file_names),
                                               model, &call);
    Arena *arena = &sweep->manifest.arena;
    sweep->table = (SweepTable){.arena = arena, .parameter = arena_format(arena, "%s", parameter)};
    if (call_end(&call, opened))
        return sweep;
    pdec_sweep_close(sweep);
    return nullptr;
}

static bool stage_file(const pdec_sweep *sweep, const char *name, ApiCall *call) {
    OutputFile file;
    if (!output_open(&file, arena_format(&call->arena, "%s%s", sweep->manifest.staging, name),
                     &call->diagnostics))
        return false;
    if (path_ends_with(name, ".csv")) {
        sweep_table_write_csv(&sweep->table, file.stream);
    } else if (!sweep_table_write_png(&sweep->table, file.stream, &call->diagnostics)) {
        output_discard(&file);
        return false;
    }
    return output_commit(&file, OUTPUT_UNSYNCED, &call->diagnostics);
}

bool pdec_sweep_add(pdec_sweep *sweep, double value, const pdec_model *model,
                    pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    if (!model_require_solved(model, &call.diagnostics))
        return call_end(&call, false);
    sweep_table_add_row(&sweep->table, value, model);
    return call_end(&call, stage_file(sweep, file_names[0], &call) &&
                               stage_file(sweep, file_names[1], &call) &&
                               manifest_commit(&sweep->manifest, &call.arena, file_names,
                                               COUNT_OF(file_names), &call.diagnostics));
}

void pdec_sweep_close(pdec_sweep *sweep) {
    if (sweep)
        manifest_close(&sweep->manifest);
    free(sweep);
}
