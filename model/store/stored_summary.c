// A run's summary as JSON: for `--json`, summary.json and the model file.
#include "model/function_band.h"
#include "model/store/model_file.h"
#include "model/store/stored.h"

#include <math.h>
#include <string.h>

// So that 0.21 is not printed as 0.20999999999999999.
enum { PRINTED_DIGITS = 15 };

static const char *const status_names[] = {[SOLVE_CONVERGED] = "converged",
                                           [SOLVE_NOT_CONVERGED] = "not_converged",
                                           [SOLVE_FINISHED] = "finished",
                                           [SOLVE_INTERRUPTED] = "interrupted"};

static const char *const severity_names[] = {
    [SEVERITY_NOTE] = "note", [SEVERITY_WARNING] = "warning", [SEVERITY_ERROR] = "error"};

const char *get_status_name(SolveStatus status) {
    return status_names[status];
}

static json_t *pack_terms(const ProblemInfo *info, const TermState *states) {
    json_t *terms = json_array();
    for (int i = 0; i < info->term_count; i++)
        json_array_append_new(terms, json_pack("{s:o, s:s, s:o, s:o, s:o, s:I}", "label",
                                               json_from_text(info->terms[i].label), "kind",
                                               term_kind_name(info->terms[i].kind), "weight",
                                               json_from_number(states[i].weight), "loss",
                                               json_from_number(states[i].loss), "validation",
                                               json_from_number(states[i].validation), "points",
                                               (json_int_t)states[i].points));
    return terms;
}

static void pack_unknowns(json_t *json, const ProblemInfo *info, const UnknownEstimate *estimates) {
    json_t *values = json_object();
    json_t *errors = json_object();
    json_t *undetermined = json_array();
    Arena scratch = {};
    for (int i = 0; i < info->unknown_count && info->eigenproblem.mode_count == 0; i++) {
        const char *name = unknown_get_declared_name(&scratch, &info->unknowns[i]);
        if (!estimates[i].determined && info->unknowns[i].degree == 0)
            json_array_append_new(undetermined, json_from_text(name));
        if (info->unknowns[i].coefficient_count > 0)
            continue;
        json_object_set_new(values, name, json_from_number(estimates[i].value));
        json_object_set_new(errors, name, json_from_number(estimates[i].standard_error));
    }
    arena_free(&scratch);
    json_object_set_new(json, "unknowns", values);
    json_object_set_new(json, "standard_errors", errors);
    json_object_set_new(json, "undetermined", undetermined);
}

static void pack_eigenvalues(json_t *json, const ProblemInfo *info,
                             const UnknownEstimate *estimates) {
    json_t *values = json_array(), *errors = json_array();
    for (int mode = 1; mode <= info->eigenproblem.mode_count; mode++) {
        json_array_append_new(values, json_from_number(estimates[mode].value));
        json_array_append_new(errors, json_from_number(estimates[mode].standard_error));
    }
    json_object_set_new(json, "eigenvalues", values);
    json_object_set_new(json, "eigenvalue_errors", errors);
}

static json_t *pack_band_column(const double *values) {
    json_t *column = json_array();
    for (int i = 0; i < BAND_POINT_COUNT; i++)
        json_array_append_new(column, json_from_number(values[i]));
    return column;
}

static json_t *pack_functions(const Model *model) {
    json_t *functions = json_object();
    Arena scratch = {};
    for (int i = 0; i < model->problem->unknown_function_count; i++) {
        const FunctionBand *band = function_band_create(&scratch, model, i);
        json_object_set_new(functions, model->problem->unknown_functions[i].name,
                            json_pack("{s:o, s:o, s:o}", "arguments",
                                      pack_band_column(band->arguments), "values",
                                      pack_band_column(band->values), "standard_errors",
                                      pack_band_column(band->standard_errors)));
    }
    arena_free(&scratch);
    return functions;
}

static void pack_outputs(json_t *json, const Domain *domain, const Summary *summary) {
    json_t *values = json_object(), *errors = json_object(), *locations = json_object();
    for (int i = 0; i < summary->output_count; i++) {
        const OutputValue *output = &summary->outputs[i];
        json_object_set_new(values, output->name, json_from_number(output->value));
        json_object_set_new(errors, output->name, json_from_number(output->error));
        if (!output->location)
            continue;
        json_t *location = json_object();
        for (int axis = 0; axis < domain->space_count; axis++)
            json_object_set_new(location, domain->axes[axis].name,
                                json_from_number(output->location[axis]));
        json_object_set_new(locations, output->name, location);
    }
    json_object_set_new(json, "outputs", values);
    json_object_set_new(json, "output_errors", errors);
    json_object_set_new(json, "output_locations", locations);
}

json_t *pack_summary(const Model *model, const char *model_path) {
    const Summary *summary = &model->run.summary;
    const ProblemInfo *info = &model->problem->info;
    json_t *errors = json_object();
    for (int i = 0; i < summary->error_count; i++)
        json_object_set_new(errors, summary->errors[i].name,
                            json_from_number(summary->errors[i].error));
    json_t *remarks = json_array();
    for (int i = 0; i < summary->remark_count; i++) {
        const RunMessage *it = &summary->remarks[i];
        json_array_append_new(remarks,
                              json_pack("{s:s, s:o}", "severity", severity_names[it->severity],
                                        "message", json_from_text(it->message)));
    }
    json_t *json = json_pack(
        "{s:s, s:o*, s:o, s:I, s:o, s:o, s:o, s:o}", "status", get_status_name(summary->status),
        "model", model_path ? json_from_text(model_path) : nullptr, "stopped",
        json_from_text(summary->stopped), "steps", (json_int_t)summary->steps, "compile_seconds",
        json_from_number(summary->compile_seconds), "train_seconds",
        json_from_number(summary->train_seconds), "estimated_error",
        json_from_number(summary->estimated_error), "errors", errors);
    json_object_set_new(json, "ansatz",
                        json_string(model->run.solution->patches ? "patches" : "network"));
    pack_outputs(json, &info->domain, summary);
    pack_unknowns(json, info, summary->unknowns);
    pack_eigenvalues(json, info, summary->unknowns);
    json_object_set_new(json, "unknown_functions", pack_functions(model));
    json_object_set_new(json, "terms", pack_terms(info, summary->terms));
    json_object_set_new(json, "remarks", remarks);
    json_object_set_new(json, "settings", json_from_text(summary->settings));
    return json;
}

const char *model_format_summary_json(const Model *model, Arena *arena, const char *model_path) {
    return json_to_text(arena, pack_summary(model, model_path), PRINTED_DIGITS);
}

static double get_number(const json_t *json, const char *key) {
    return json_number_or_nan(json_object_get(json, key));
}

static const char *copy_string(Arena *arena, const json_t *json, const char *key) {
    const char *text = json_string_value(json_object_get(json, key));
    return arena_format(arena, "%s", text ? text : "");
}

// The index in `words` of the string under `key`, or -1.
static int find_enum_value(const json_t *json, const char *key, const char *const *words,
                           size_t count) {
    const char *word = json_string_value(json_object_get(json, key));
    for (size_t i = 0; word && i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return (int)i;
    return -1;
}

// Another version of the compiler may add or omit terms of its own, so terms are matched by label.
static void match_terms(Unpacker *unpacker, const ProblemInfo *info, const json_t *terms) {
    unpacker->stored_term_count = json_array_size(terms);
    unpacker->stored_term_indices = ARENA_ARRAY(unpacker->arena, size_t, info->term_count);
    for (int i = 0; i < info->term_count; i++) {
        unpacker->stored_term_indices[i] = SIZE_MAX;
        for (size_t k = 0; k < json_array_size(terms); k++) {
            const char *label =
                json_string_value(json_object_get(json_array_get(terms, k), "label"));
            if (label && strcmp(label, info->terms[i].label) == 0 &&
                (unpacker->stored_term_indices[i] == SIZE_MAX || k == (size_t)i))
                unpacker->stored_term_indices[i] = k;
        }
    }
}

static const TermState *unpack_terms(Unpacker *unpacker, const json_t *terms, Model *model) {
    const ProblemInfo *info = &model->problem->info;
    match_terms(unpacker, info, terms);
    TermState *states = ARENA_ARRAY(&model->run.arena, TermState, info->term_count);
    for (int i = 0; i < info->term_count; i++) {
        const json_t *term = json_array_get(terms, unpacker->stored_term_indices[i]);
        states[i] = (TermState){get_number(term, "weight"), get_number(term, "loss"),
                                get_number(term, "validation"),
                                (size_t)json_integer_value(json_object_get(term, "points"))};
    }
    return states;
}

static const UnknownEstimate *unpack_unknowns(const json_t *json, Model *model) {
    const ProblemInfo *info = &model->problem->info;
    const json_t *undetermined = json_object_get(json, "undetermined");
    UnknownEstimate *estimates =
        ARENA_ARRAY(&model->run.arena, UnknownEstimate, info->unknown_count);
    for (int i = 0; i < info->unknown_count; i++) {
        const char *name = unknown_get_declared_name(&model->run.arena, &info->unknowns[i]);
        estimates[i] =
            (UnknownEstimate){solution_unknown(info, model->run.solution, i),
                              get_number(json_object_get(json, "standard_errors"), name), true};
        if (info->eigenproblem.mode_count > 0)
            estimates[i].standard_error = json_number_or_nan(
                json_array_get(json_object_get(json, "eigenvalue_errors"), (size_t)(i - (i > 0))));
        for (size_t k = 0; k < json_array_size(undetermined); k++) {
            const char *listed = json_string_value(json_array_get(undetermined, k));
            estimates[i].determined &= !listed || strcmp(listed, name) != 0;
        }
    }
    return estimates;
}

static void unpack_lists(Arena *arena, json_t *json, Summary *summary) {
    KnownError *errors = nullptr;
    const char *name = nullptr;
    json_t *value = nullptr;
    json_object_foreach(json_object_get(json, "errors"), name, value) {
        ARENA_PUSH(arena, KnownError, errors, summary->error_count) =
            (KnownError){arena_format(arena, "%s", name), json_number_or_nan(value)};
    }
    summary->errors = errors;
    RunMessage *remarks = nullptr;
    const json_t *list = json_object_get(json, "remarks");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *remark = json_array_get(list, i);
        int severity =
            find_enum_value(remark, "severity", severity_names, COUNT_OF(severity_names));
        ARENA_PUSH(arena, RunMessage, remarks, summary->remark_count) =
            (RunMessage){severity < 0 ? SEVERITY_NOTE : (Severity)severity,
                         copy_string(arena, remark, "message")};
    }
    summary->remarks = remarks;
}

static void unpack_outputs(Arena *arena, json_t *json, const Domain *domain, Summary *summary) {
    OutputValue *outputs = nullptr;
    const char *name = nullptr;
    json_t *value = nullptr;
    json_object_foreach(json_object_get(json, "outputs"), name, value) {
        const json_t *stored = json_object_get(json_object_get(json, "output_locations"), name);
        double *location = stored ? ARENA_ARRAY(arena, double, domain->space_count) : nullptr;
        for (int axis = 0; location && axis < domain->space_count; axis++)
            location[axis] = get_number(stored, domain->axes[axis].name);
        ARENA_PUSH(arena, OutputValue, outputs, summary->output_count) =
            (OutputValue){arena_format(arena, "%s", name), json_number_or_nan(value),
                          get_number(json_object_get(json, "output_errors"), name), location, 0};
    }
    summary->outputs = outputs;
}

bool unpack_summary(Unpacker *unpacker, json_t *json, Model *model) {
    Arena *arena = &model->run.arena;
    int status = find_enum_value(json, "status", status_names, COUNT_OF(status_names));
    const json_t *terms = json_object_get(json, "terms");
    if (status < 0 || !json_is_array(terms))
        return unpack_fail(unpacker, "its summary is malformed");
    model->run.summary = (Summary){
        .status = (SolveStatus)status,
        .stopped = copy_string(arena, json, "stopped"),
        .steps = (long)json_integer_value(json_object_get(json, "steps")),
        .compile_seconds = get_number(json, "compile_seconds"),
        .train_seconds = get_number(json, "train_seconds"),
        .estimated_error = get_number(json, "estimated_error"),
        .terms = unpack_terms(unpacker, terms, model),
        .unknowns = unpack_unknowns(json, model),
        .settings = copy_string(arena, json, "settings"),
    };
    unpack_lists(arena, json, &model->run.summary);
    unpack_outputs(arena, json, &model->problem->info.domain, &model->run.summary);
    return true;
}
