#include "model/compile.h"

#include "ir/analysis/fingerprint.h"
#include "model/evaluation/cache.h"
#include "model/input_features.h"
#include "model/inputs.h"
#include "support/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void model_free_except_inputs(Model *model) {
    if (!model)
        return;
    cache_free(model->cache);
    arena_free(&model->run.arena);
    arena_free(&model->names.arena);
    arena_free(&model->patch_code.arena);
    arena_free(model->arena);
    free(model->arena);
    free(model);
}

void model_free(Model *model) {
    Inputs *inputs = model ? model->inputs : nullptr;
    model_free_except_inputs(model);
    inputs_free(inputs);
}

static PublicNames copy_public_names(const ProblemInfo *info) {
    PublicNames names = {0};
    int axes = info->domain.axis_count;
    names.items = ARENA_ARRAY(&names.arena, const char *, axes + info->field_count);
    for (int i = 0; i < axes + info->field_count; i++)
        names.items[i] = arena_format(
            &names.arena, "%s", i < axes ? info->domain.axes[i].name : info->fields[i - axes].name);
    return names;
}

Model *model_compile(const CompileOptions *options, Inputs *inputs, Diagnostics *diagnostics) {
    double began = clock_seconds();
    Model *model = malloc(sizeof *model);
    Arena *arena = calloc(1, sizeof *arena);
    if (!model || !arena)
        abort();
    Source source = {arena_format(arena, "%s", options->source.name),
                     arena_copy_string(arena, options->source.text, options->source.length),
                     options->source.length};
    const char **overrides = ARENA_ARRAY(arena, const char *, options->override_count);
    for (int i = 0; i < options->override_count; i++)
        overrides[i] = arena_format(arena, "%s", options->overrides[i]);
    *model = (Model){.inputs = inputs,
                     .arena = arena,
                     .source = ARENA_COPY(arena, Source, &source, 1),
                     .overrides = overrides,
                     .override_count = options->override_count,
                     .partial = options->partial,
                     .format1 = options->format1};
    ProblemInput input = {.source = model->source,
                          .loader = &inputs->loader,
                          .overrides = overrides,
                          .override_count = options->override_count,
                          .partial = options->partial,
                          .format1 = options->format1};
    model->problem = problem_compile(arena, &input, diagnostics);
    model->compile_seconds = clock_seconds() - began;
    if (!model->problem) {
        model_free_except_inputs(model);
        return nullptr;
    }
    model->names = copy_public_names(&model->problem->info);
    return model;
}

bool problems_equal(const Problem *first, const Problem *second) {
    Problem comparable = *second;
    comparable.info.settings.solve.time_limit = first->info.settings.solve.time_limit;
    comparable.info.settings.solve.device = first->info.settings.solve.device;
    return problem_compute_fingerprint(first) == problem_compute_fingerprint(&comparable);
}

void model_replace_problem(Model *model, Model *other) {
    model_inherit_input_features(other, model);
    RunRecord *run = &model->run;
    if (run->solution &&
        solution_is_compatible(run->solution, &model->problem->info, &other->problem->info)) {
        other->run = *run;
        other->run.outdated |= !problems_equal(model->problem, other->problem);
        *run = (RunRecord){0};
    }
    other->threads = model->threads;
    other->mode = model->mode <= other->problem->info.eigenproblem.mode_count ? model->mode : 0;
    object_cache_copy(&other->patch_code, &model->patch_code);
    model_set_cpu(other, model->cpu);
    Model earlier = *model;
    *model = *other;
    *other = earlier;
    if (other->inputs == model->inputs)
        model_free_except_inputs(other);
    else
        model_free(other);
}

// Compiles the model's own source again. The public names stay valid.
static void recompile(Model *model, bool format1) {
    Diagnostics discarded = {0};
    CompileOptions options = {*model->source, model->overrides, model->override_count,
                              model->partial, format1};
    Model *recompiled = model_compile(&options, model->inputs, &discarded);
    diagnostics_free(&discarded);
    if (!recompiled)
        return;
    PublicNames replaced = recompiled->names;
    recompiled->names = model->names;
    model->names = replaced;
    model_replace_problem(model, recompiled);
}

void model_compact_graph(Model *model) {
    enum { MAX_EXPRESSIONS = 64 };
    if (model->expression_count >= MAX_EXPRESSIONS)
        recompile(model, model->format1);
}

void model_upgrade_format(Model *model) {
    // An interrupted run keeps its network's inputs, so that it can resume.
    bool resumes = model->run.state_count > 0 && !model->run.outdated;
    bool drops_features = model->has_restored_features && !resumes;
    model->has_restored_features &= resumes;
    if (model->format1 || drops_features)
        recompile(model, false);
}

void model_move_run(Model *model, Model *other) {
    RunRecord replaced = model->run;
    model->run = other->run;
    other->run = replaced;
    model_free(other);
}

bool model_require_solved(const Model *model, Diagnostics *diagnostics) {
    return model_is_solved(model) ||
           report_error(diagnostics, (Span){0},
                        model->run.solution ? "the problem has changed since it was solved"
                                            : "the problem has not been solved yet");
}

void model_warn_if_outdated(const Model *model, Diagnostics *diagnostics) {
    if (model->run.outdated)
        report_warning(diagnostics, (Span){0},
                       "this is the last solution, and the problem has changed since");
}

void model_warn_if_unconverged(Model *model, Diagnostics *diagnostics) {
    constexpr double max_silent_error = 0.1; // of a `train` run, which has no tolerance
    const Summary *summary = &model->run.summary;
    if (!model_is_solved(model) || model->run.status_reported)
        return;
    model->run.status_reported = true;
    const char *outcome = "finished with a large error";
    if (summary->status == SOLVE_INTERRUPTED)
        outcome = "was interrupted";
    else if (summary->status == SOLVE_NOT_CONVERGED)
        outcome = "did not converge";
    else if (summary->status == SOLVE_CONVERGED || !(summary->estimated_error > max_silent_error))
        return;
    char estimate[64] = "";
    if (!isnan(summary->estimated_error))
        snprintf(estimate, sizeof estimate, " (estimated relative error %.1e)",
                 summary->estimated_error);
    report_warning(diagnostics, (Span){0}, "this solution is from a run that %s%s", outcome,
                   estimate);
}

void diagnostics_copy_errors(Diagnostics *to, const Diagnostics *from) {
    bool in_error = false; // a note belongs to the message before it
    for (int i = 0; i < from->count; i++) {
        const Diagnostic *item = &from->items[i];
        if (item->severity != SEVERITY_NOTE)
            in_error = item->severity == SEVERITY_ERROR;
        if (in_error)
            diagnostics_copy(to, item);
    }
}

void model_set_cpu(Model *model, const char *cpu) {
    if (strcmp(cpu ? cpu : "", model->cpu ? model->cpu : "") == 0)
        return;
    model->cpu = cpu && *cpu ? arena_format(model->arena, "%s", cpu) : nullptr;
    cache_free(model->cache);
    model->cache = nullptr;
}
