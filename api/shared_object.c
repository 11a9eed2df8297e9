// pdec_write_shared_object: libNAME.so, and NAME.h beside it.
#include "api/call.h"
#include "backend/aot/shared_object_text.h"
#include "io/file.h"
#include "model/compile.h"
#include "model/integration/folding.h"
#include "model/model.h"
#include "model/overwrite.h"
#include "runtime/objective/policy_parameters.h"

#include <string.h>
#include <sys/stat.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// Returns nullptr after reporting an error.
static const char *parse_object_name(Arena *arena, const char *file, Diagnostics *diagnostics) {
    const char *name = strncmp(file, "lib", 3) == 0 ? file + 3 : file;
    size_t length = strspn(name, NAME_CHARACTERS);
    if (length > 0 && (*name < '0' || *name > '9') && strcmp(name + length, ".so") == 0)
        return arena_copy_string(arena, name, length);
    report_error(diagnostics, (Span){0},
                 "cannot name a shared object '%s': it must be libNAME.so, and NAME, which begins "
                 "the names of its functions, may have only ASCII letters, '_' and after the first "
                 "also digits",
                 file);
    return nullptr;
}

static bool check_header_replaceable(const char *path, Diagnostics *diagnostics) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    char start[sizeof OBJECT_HEADER_MARK] = "";
    FILE *stream = fopen(path, "rbe");
    bool is_ours =
        stream && fgets(start, sizeof start, stream) && strcmp(start, OBJECT_HEADER_MARK) == 0;
    if (stream)
        fclose(stream);
    return is_ours || report_error(diagnostics, (Span){0},
                                   "the header would replace %s, which pdec did not write; move "
                                   "that file, or give the shared object another name",
                                   path);
}

// The model's architecture, or else the default one with the given settings.
static Architecture select_architecture(const ObjectSpec *spec) {
    const ProblemInfo *info = &spec->problem->info;
    const Settings *given = &info->settings;
    if (object_has_network(spec))
        return spec->solution->layout->architecture;
    if (settings_have_stages(given))
        return solve_first_request(info).architecture;
    return architecture_from_settings(given, DEFAULT_POLICY.gauss_newton_network);
}

// Fixes the architecture and precision in the settings, so that a run requests no other kernels.
static void plan_training(Arena *arena, ObjectSpec *spec) {
    const ProblemInfo *info = &spec->problem->info;
    Architecture network = select_architecture(spec);
    Settings settings = info->settings;
    settings.solve.ansatz = (IntSetting){ANSATZ_NETWORK, true};
    settings.solve.device = (IntSetting){DEVICE_CPU, true};
    settings.network.kind = (IntSetting){(int)network.kind, true};
    settings.network.depth = (IntSetting){network.depth, true};
    settings.network.width = (IntSetting){network.width, true};
    settings.network.activation = (IntSetting){(int)network.activation, true};
    settings.network.fourier = (IntSetting){network.fourier, true};
    Precision last = (Precision)int_or(settings.solve.precision, PRECISION_F64);
    if (!settings_have_stages(&settings))
        settings.solve.precision = (IntSetting){(int)last, true};

    // Unless the precision is given, the stages after Adam use f64.
    ProblemInfo fixed = *info;
    fixed.settings = spec->settings = settings;
    Precision first = solve_first_request(&fixed).precision;
    const KernelRequest requests[] = {{network, first, true, true}, {network, last, true, true}};
    spec->request_count = first == last ? 1 : 2;
    spec->requests = ARENA_COPY(arena, KernelRequest, requests, spec->request_count);
}

static const Source *build_object(Arena *arena, Model *model, const pdec_object_options *options,
                                  ObjectSpec *spec, Diagnostics *diagnostics) {
    const Eigenproblem *eigenproblem = &model->problem->info.eigenproblem;
    if (options->train && eigenproblem->mode_count > 0) {
        report_error(diagnostics, eigenproblem->span,
                     "an object that trains has a network, which cannot solve an eigenproblem");
        return nullptr;
    }
    if (model->run.outdated)
        report_warning(diagnostics, (Span){0},
                       "the problem has changed since it was solved, so the object has no fields "
                       "to evaluate");
    model_warn_if_unconverged(model, diagnostics);
    spec->cpu = options->cpu ? options->cpu : model->cpu;
    spec->problem = model->problem;
    spec->residuals = export_residuals(arena, model->problem, diagnostics);
    spec->solution = model_is_solved(model) ? model->run.solution : nullptr;
    spec->description = object_format_description(arena, spec);
    if (!options->train)
        return object_build(arena, spec, diagnostics);
    plan_training(arena, spec);
    ObjectSpec folded = *spec;
    folded.problem = model_fold_constant_integrals(arena, model, diagnostics);
    return object_build(arena, &folded, diagnostics);
}

static bool write_object(Model *model, const char *path, const pdec_object_options *options,
                         ApiCall *call) {
    Arena *arena = &call->arena;
    Diagnostics *diagnostics = &call->diagnostics;
    const char *file = file_name(path);
    ObjectSpec spec = {.name = parse_object_name(arena, file, diagnostics)};
    if (!spec.name)
        return false;
    const char *header_path = arena_format(arena, "%.*s%s.h", (int)(file - path), path, spec.name);
    if (!model_check_not_input(model, path, diagnostics) ||
        !check_header_replaceable(header_path, diagnostics))
        return false;
    // Both files are opened first, so that an error is early and leaves the existing pair intact.
    OutputFile library = {0}, header = {0};
    const Source *code = nullptr;
    if (output_open(&library, path, diagnostics) && output_open(&header, header_path, diagnostics))
        code = build_object(arena, model, options, &spec, diagnostics);
    if (code) {
        fwrite(code->text, 1, code->length, library.stream);
        fputs(object_format_header(arena, &spec, file_name(model->source->name)), header.stream);
    }
    bool written = code && output_commit(&library, OUTPUT_UNSYNCED, diagnostics) &&
                   output_commit(&header, OUTPUT_UNSYNCED, diagnostics);
    output_discard(&library);
    output_discard(&header);
    return written;
}

bool pdec_write_shared_object(pdec_model *model, const char *path,
                              const pdec_object_options *options, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(
        &call, write_object(model, path, options ? options : &(pdec_object_options){0}, &call));
}
