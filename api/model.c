// Entry points that create, modify, save and free a model.
#include "api/call.h"
#include "ir/analysis/fingerprint.h"
#include "model/compile.h"
#include "model/inputs.h"
#include "model/outputs.h"
#include "model/store/model_file.h"
#include "runtime/parallel/cpu_count.h"

#include <string.h>

static Model *compile_source(const Source *source, const char *const *overrides,
                             Diagnostics *diagnostics) {
    Inputs *inputs = inputs_create();
    CompileOptions options = {*source, overrides, count_strings(overrides), false, false};
    Model *model = model_compile(&options, inputs, diagnostics);
    if (!model)
        inputs_free(inputs);
    return model;
}

pdec_model *pdec_compile_text(const char *text, const char *name, const char *const *overrides,
                              pdec_messages *messages) {
    return pdec_compile_with_data(text, name, overrides, nullptr, 0, messages);
}

pdec_model *pdec_compile_file(const char *path, const char *const *overrides,
                              pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    const Source *source = read_problem_file(&call.arena, path, &call.diagnostics);
    Model *model = source ? compile_source(source, overrides, &call.diagnostics) : nullptr;
    call_end(&call, model);
    return model;
}

pdec_model *pdec_open(const char *path, const char *const *overrides, pdec_messages *messages) {
    if (!path_is_model(path))
        return pdec_compile_file(path, overrides, messages);
    if (count_strings(overrides) == 0)
        return pdec_load(path, messages);
    ApiCall call = call_begin(messages);
    call_end(&call, report_error(&call.diagnostics, (Span){0},
                                 "'%s' is a trained model, so '%s' cannot be set in it", path,
                                 overrides[0]));
    return nullptr;
}

pdec_model *pdec_load(const char *path, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    Model *model = model_load(path, &call.diagnostics);
    call_end(&call, model);
    return model;
}

bool pdec_save(const pdec_model *model, const char *path, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, model_save(model, path, OUTPUT_SYNCED, &call.diagnostics));
}

bool pdec_serialise(const pdec_model *model, FILE *stream, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, model_require_solved(model, &call.diagnostics) &&
                               model_write(model, stream, &call.diagnostics));
}

pdec_model *pdec_deserialise(const void *bytes, size_t length, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    Source source = {"<bytes>", arena_copy_string(&call.arena, bytes, length), length};
    Model *model = model_parse(&source, &call.diagnostics);
    call_end(&call, model);
    return model;
}

void pdec_model_free(pdec_model *model) {
    model_free(model);
}

// Copies the overrides, except an earlier one of the same key, and appends `override`.
static CompileOptions add_override(Arena *arena, const Model *model, const char *override) {
    const char **overrides = ARENA_ARRAY(arena, const char *, model->override_count + 1);
    int count = 0;
    size_t key = strcspn(override, "=") + 1;
    for (int i = 0; i < model->override_count; i++)
        if (strncmp(model->overrides[i], override, key) != 0)
            overrides[count++] = model->overrides[i];
    overrides[count++] = override;
    return (CompileOptions){*model->source, overrides, count, false, model->format1};
}

static bool set_override(Model *model, const char *override, ApiCall *call) {
    CompileOptions options = add_override(&call->arena, model, override);
    Model *changed = model_compile(&options, model->inputs, &call->diagnostics);
    if (!changed)
        return false;
    model_replace_problem(model, changed);
    model_compute_outputs(model, &call->diagnostics);
    return true;
}

bool pdec_set(pdec_model *model, const char *override, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, set_override(model, override, &call));
}

static bool set_first_guess(Model *model, const Model *source, ApiCall *call) {
    const Solution *solution = source->run.solution;
    const ProblemInfo *info = &model->problem->info;
    if (!solution)
        return report_error(&call->diagnostics, (Span){0},
                            "the model of the first guess has not been solved");
    if (!solution_is_compatible(solution, &source->problem->info, info))
        return report_error(&call->diagnostics, (Span){0},
                            "the model of %s cannot be the first guess: it must have the same "
                            "coordinates, fields, unknowns and bounds%s",
                            source->source->name,
                            solution->patches
                                ? ""
                                : ", and its network the same enrichment functions and time span");
    RunRecord run = {.outdated = true, .is_given_guess = true};
    run.solution = solution_copy(&run.arena, info, solution);
    if (!solution->patches && int_or(info->settings.solve.ansatz, ANSATZ_AUTO) == ANSATZ_AUTO &&
        !set_override(model, "solve.ansatz=network", call)) {
        arena_free(&run.arena);
        return false;
    }
    arena_free(&model->run.arena);
    model->run = run;
    return true;
}

bool pdec_set_first_guess(pdec_model *model, const pdec_model *source, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, set_first_guess(model, source, &call));
}

void pdec_reuse_code(pdec_model *model, const pdec_model *source) {
    object_cache_copy(&model->patch_code, &source->patch_code);
}

void pdec_set_threads(pdec_model *model, int threads) {
    model->threads = threads > 0 ? threads : 0;
}

int pdec_get_default_threads(void) {
    return cpu_get_default_thread_count();
}

void pdec_set_cpu(pdec_model *model, const char *cpu) {
    model_set_cpu(model, cpu);
}

const char *pdec_coordinate(const pdec_model *model, int index) {
    const Domain *domain = &model->problem->info.domain;
    return index >= 0 && index < domain->axis_count ? model->names.items[index] : nullptr;
}

const char *pdec_field(const pdec_model *model, int index) {
    const ProblemInfo *info = &model->problem->info;
    return index >= 0 && index < info->field_count
               ? model->names.items[info->domain.axis_count + index]
               : nullptr;
}

pdec_range pdec_get_range(const pdec_model *model, int index) {
    const Axis *axis = &model->problem->info.domain.axes[index];
    return (pdec_range){axis->low, axis->high, axis->role == AXIS_SPACE};
}
