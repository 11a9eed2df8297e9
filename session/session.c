#include "session/session.h"

#include "io/file.h"
#include "ir/print.h"
#include "model/compile.h"
#include "model/evaluation/evaluate.h"
#include "model/inputs.h"
#include "model/outputs.h"
#include "model/overwrite.h"
#include "model/store/model_file.h"
#include "parser/parse.h"
#include "session/script_edit.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SESSION_NAME "<repl>"

struct pdec_session {
    Model *model;
    Diagnostics warnings; // of the last compilation, which are not repeated
    Arena arena;          // of the names
    NameList names;
};

static bool is_known(const Diagnostics *known, const Diagnostic *item) {
    for (int i = 0; i < known->count; i++)
        if (strcmp(known->items[i].message, item->message) == 0)
            return true;
    return false;
}

static void list_names(Session *session) {
    Arena *arena = &session->arena;
    arena_free(arena);
    NameList known = problem_names(arena, session->model->problem);
    size_t count = 0;
    const char *const *words = reserved_words(&count);
    NameList names = {ARENA_ARRAY(arena, const char *, count + (size_t)known.count), 0};
    for (int i = 0; i < known.count; i++)
        names.items[names.count++] = arena_format(arena, "%s", known.items[i]);
    for (size_t i = 0; i < count; i++)
        names.items[names.count++] = words[i];
    session->names = names;
}

// Replaces the session's source, if `source` compiles.
static bool replace_source(Session *session, Source source, Inputs *inputs, bool complete,
                           Diagnostics *diagnostics) {
    Diagnostics result = {0};
    bool format1 = session->model && session->model->format1 && session->model->inputs == inputs;
    Model *model =
        model_compile(&(CompileOptions){.source = source, .partial = !complete, .format1 = format1},
                      inputs, &result);
    if (!model) {
        diagnostics_copy_errors(diagnostics, &result);
        diagnostics_free(&result);
        return false;
    }
    for (int i = 0; i < result.count; i++)
        if (!is_known(&session->warnings, &result.items[i]))
            diagnostics_copy(diagnostics, &result.items[i]);
    diagnostics_free(&session->warnings);
    session->warnings = result;
    if (session->model)
        model_replace_problem(session->model, model);
    else
        session->model = model;
    list_names(session);
    Diagnostics discarded = {0};
    model_compute_outputs(session->model, &discarded);
    diagnostics_free(&discarded);
    return true;
}

Session *session_create(Diagnostics *diagnostics) {
    Session *session = calloc(1, sizeof *session);
    if (!session || !replace_source(session, (Source){SESSION_NAME, "", 0}, inputs_create(), false,
                                    diagnostics))
        abort();
    return session;
}

void session_free(Session *session) {
    if (!session)
        return;
    model_free(session->model);
    diagnostics_free(&session->warnings);
    arena_free(&session->arena);
    free(session);
}

static Script parse_current_script(const Session *session, Arena *arena) {
    Script script;
    Diagnostics discarded = {0};
    script_parse(&script, arena, session->model->source, &discarded);
    diagnostics_free(&discarded);
    return script;
}

// ---- Remapping the weight lists of `loss` ----

static const TermKind listed_kinds[] = {TERM_BC, TERM_IC};

static bool uses_weight_list(const Term *term, TermKind kind) {
    return term->kind == kind && !term->on_interface;
}

// Whether `term` of the draft, which was compiled from `script`, corresponds to the term `old`.
static bool is_same_term(const Script *script, const Model *draft, const Term *term,
                         const Term *old) {
    if (term->span.source != draft->source)
        return old->span.begin == term->span.begin &&
               strcmp(old->span.source->name, term->span.source->name) == 0;
    Span origin = script->entries[script_find_entry(script, term->span.begin)].origin;
    return origin.source == old->span.source && origin.begin <= old->span.begin &&
           old->span.begin < origin.end;
}

static const char *find_previous_weight(const Script *script, const Model *draft, const Term *term,
                                        const ProblemInfo *before, const Node *list) {
    int position = 0;
    for (int i = 0; i < before->term_count; i++) {
        const Term *old = &before->terms[i];
        if (!uses_weight_list(old, term->kind))
            continue;
        if (position < list->count && is_same_term(script, draft, term, old))
            return span_copy_text(script->arena, list->children[position]->span);
        position++;
    }
    return "1";
}

static const char *format_weight_list(const Script *script, const Model *draft, TermKind kind,
                                      const ProblemInfo *before, const Node *list) {
    const ProblemInfo *info = &draft->problem->info;
    const char *text = "";
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &info->terms[i];
        if (uses_weight_list(term, kind))
            text = arena_format(script->arena, "%s%s%s", text, *text ? ", " : "",
                                find_previous_weight(script, draft, term, before, list));
    }
    return arena_format(script->arena, "[%s]", text);
}

static Script copy_without_weight_lists(const Script *script) {
    Script bare = {.arena = script->arena};
    for (int i = 0; i < script->count; i++)
        script_insert(&bare, i, script->entries[i]);
    for (size_t i = 0; i < COUNT_OF(listed_kinds); i++) {
        int item = 0;
        for (ScriptEntry *block;
             (block = script_find_setting(&bare, "loss", term_kind_name(listed_kinds[i]), &item));)
            entry_remove_item(script->arena, block, item);
    }
    return bare;
}

// A term's kind is known only after compilation, so a draft without the lists is compiled first. A
// list in `typed` is not changed.
static void remap_weight_lists(const Session *session, Script *script, const Script *typed,
                               Inputs *inputs) {
    Model *draft = nullptr;
    Script bare = copy_without_weight_lists(script);
    for (size_t i = 0; i < COUNT_OF(listed_kinds); i++) {
        const char *key = term_kind_name(listed_kinds[i]);
        int item = 0;
        ScriptEntry *block = script_find_setting(typed, "loss", key, &item)
                                 ? nullptr
                                 : script_find_setting(script, "loss", key, &item);
        const Node *list = block ? block->statement->items[item].value : nullptr;
        if (!list || list->kind != NODE_LIST)
            continue;
        Diagnostics discarded = {0};
        if (!draft)
            draft = model_compile(
                &(CompileOptions){.source = script_join(&bare, SESSION_NAME), .partial = true},
                inputs, &discarded);
        diagnostics_free(&discarded);
        if (draft)
            entry_splice(script->arena, block, list->span,
                         format_weight_list(&bare, draft, listed_kinds[i],
                                            &session->model->problem->info, list));
    }
    model_free_except_inputs(draft);
}

// ---- Changes ----

// Files are read again whenever a statement that names one is typed.
static bool apply_edit(Session *session, Script *script, const Script *typed,
                       Diagnostics *diagnostics) {
    Inputs *inputs = script_reads_files(typed) ? inputs_create() : session->model->inputs;
    remap_weight_lists(session, script, typed, inputs);
    bool changed =
        replace_source(session, script_join(script, SESSION_NAME), inputs, false, diagnostics);
    if (inputs != session->model->inputs)
        inputs_free(inputs);
    return changed;
}

// Outside a declaration, `k = 3` is an equation.
static void explain_assignment(const Problem *problem, const Statement *statement, Arena *arena,
                               Diagnostics *diagnostics) {
    if (statement && statement->kind == STATEMENT_TERM && statement->left->kind == NODE_NAME &&
        problem_name_kind(problem, statement->left->text) == NAME_PARAM)
        report_note(diagnostics, (Span){0}, "to change the param, type `param %s = %s`",
                    statement->left->text, span_copy_text(arena, statement->right->span));
}

static bool enter_statements(Session *session, const Source *source, Arena *arena,
                             Diagnostics *diagnostics) {
    Script typed;
    if (!script_parse(&typed, arena, source, diagnostics))
        return false;
    Script script = parse_current_script(session, arena);
    for (int i = 0; i < typed.count; i++)
        script_add(&script, typed.entries[i], session->model->problem);
    bool changed = apply_edit(session, &script, &typed, diagnostics);
    for (int i = 0; !changed && i < typed.count; i++)
        explain_assignment(session->model->problem, typed.entries[i].statement, arena, diagnostics);
    return changed;
}

static bool has_value(const Model *model, Tensor tensor) {
    uint32_t unavailable = 1U << SYMBOL_NORMAL | 1U << SYMBOL_COLUMN;
    if (!model->run.solution)
        unavailable |= CONTAINS_FIELD | 1U << SYMBOL_UNKNOWN;
    for (int i = 0; i < tensor.count; i++)
        if (tensor.items[i]->axes || (tensor.items[i]->contains & unavailable))
            return false;
    return true;
}

// Omits the digits that rounding affects, of which a quadrature sum has more.
static void print_values(Tensor tensor, const double *values, FILE *stream) {
    int parts = tensor.is_complex ? 2 : 1, count = tensor.count / parts;
    int row = tensor.rank == 2 ? tensor.extents[1] : count;
    for (int i = 0; i < count; i++) {
        int opened = i == 0 ? tensor.rank : i % row == 0;
        int closed = i + 1 == count ? tensor.rank : (i + 1) % row == 0;
        const double *value = values + i * parts;
        int digits = tensor.items[i * parts]->contains & CONTAINS_INTEGRAL ? 12 : 15;
        fprintf(stream, "%s%.*s%.*g", i ? ", " : "", opened, "((", digits, value[0]);
        if (tensor.is_complex)
            fprintf(stream, " %c %.*gi", value[1] < 0 ? '-' : '+', digits, fabs(value[1]));
        fprintf(stream, "%.*s", closed, "))");
    }
    fputc('\n', stream);
}

static bool show_expression(Model *model, const char *text, FILE *stream, Arena *arena,
                            Diagnostics *diagnostics) {
    model_compact_graph(model);
    Tensor tensor;
    if (!model_compile_expression(model, text, &tensor, diagnostics))
        return false;
    if (!has_value(model, tensor)) {
        fprintf(stream, "%s\n", print_tensor(arena, model->problem, tensor));
        return true;
    }
    double origin[2 * MAX_AXES] = {0};
    double *values = ARENA_ARRAY(arena, double, tensor.count);
    if (!model_evaluate(model, tensor.items, tensor.count, 1, origin, values, diagnostics))
        return false;
    print_values(tensor, values, stream);
    uint32_t contains = 0;
    for (int i = 0; i < tensor.count; i++)
        contains |= tensor.items[i]->contains;
    if (contains & (CONTAINS_FIELD | 1U << SYMBOL_UNKNOWN)) {
        model_warn_if_outdated(model, diagnostics);
        model_warn_if_unconverged(model, diagnostics);
    }
    return true;
}

bool session_is_text_complete(const char *text) {
    return classify_text(&(Source){SESSION_NAME, text, strlen(text)}) != TEXT_INCOMPLETE;
}

bool session_enter(Session *session, const char *text, FILE *stream, Arena *arena,
                   Diagnostics *diagnostics) {
    Source source = {SESSION_NAME, text, strlen(text)};
    return classify_text(&source) == TEXT_EXPRESSION
               ? show_expression(session->model, text, stream, arena, diagnostics)
               : enter_statements(session, &source, arena, diagnostics);
}

// "bc2" is "bc 2", unless it is a label itself.
static const Term *find_term(const ProblemInfo *info, const char *label) {
    const Term *result = nullptr;
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &info->terms[i];
        size_t word = strcspn(term->label, " ");
        if (strcmp(term->label, label) == 0)
            return term;
        if (term->label[word] && strncmp(term->label, label, word) == 0 &&
            strcmp(term->label + word + 1, label + word) == 0)
            result = term;
    }
    return result;
}

bool session_drop(Session *session, const char *name, Arena *arena, Diagnostics *diagnostics) {
    const Model *model = session->model;
    Script script = parse_current_script(session, arena);
    const Term *term = find_term(&model->problem->info, name);
    if (term && (term->on_interface || term->span.source != model->source))
        return report_error(diagnostics, term->span,
                            "`%s` comes from %s, so it cannot be dropped alone", name,
                            term->on_interface ? "a jump in another term" : "a module");
    if (term)
        script_remove(&script, script_find_entry(&script, term->span.begin));
    else if (!script_drop(&script, name))
        return report_error(diagnostics, (Span){0},
                            "no term, declaration or block is called `%s`; :list shows them", name);
    return apply_edit(session, &script, &(Script){0}, diagnostics);
}

// ---- Files. In a session, paths are relative to the current directory. ----

static bool load_problem(Session *session, const char *path, Arena *arena,
                         Diagnostics *diagnostics) {
    const Source *source = read_problem_file(arena, path, diagnostics);
    Script script;
    if (!source || !script_parse(&script, arena, source, diagnostics))
        return false;
    // The unmodified file is compiled first, so that errors have their original locations.
    Inputs *inputs = inputs_create();
    Diagnostics result = {0};
    Model *trial =
        model_compile(&(CompileOptions){.source = *source, .partial = true}, inputs, &result);
    diagnostics_copy_errors(diagnostics, &result);
    diagnostics_free(&result);
    model_free_except_inputs(trial);
    inputs_free(inputs);
    inputs = inputs_create();
    script_rewrite_paths(&script, path_resolve_relative, path);
    if (trial &&
        replace_source(session, script_join(&script, SESSION_NAME), inputs, false, diagnostics))
        return true;
    inputs_free(inputs);
    return false;
}

// "nu=0.02" or "adam.steps=100", as a statement.
static Source format_override_statement(Arena *arena, const char *override) {
    int block = (int)strcspn(override, ".=");
    const char *name = arena_copy_string(arena, override, (size_t)block);
    const char *text =
        override[block] == '.'
            ? arena_format(arena, "%s%s { %s }", settings_is_stage(name) ? "train " : "", name,
                           override + block + 1)
            : arena_format(arena, "param %s", override);
    return (Source){SESSION_NAME, text, strlen(text)};
}

// The statements of a model, with its overrides written into them.
static bool parse_model_script(const Model *model, Script *script, Arena *arena,
                               Diagnostics *diagnostics) {
    bool parsed = script_parse(script, arena, model->source, diagnostics);
    for (int i = 0; parsed && i < model->override_count; i++) {
        Source source = format_override_statement(arena, model->overrides[i]);
        Script typed;
        parsed = script_parse(&typed, arena, ARENA_COPY(arena, Source, &source, 1), diagnostics);
        for (int k = 0; parsed && k < typed.count; k++)
            script_add(script, typed.entries[k], model->problem);
    }
    return parsed;
}

static bool load_model(Session *session, const char *path, Arena *arena, Diagnostics *diagnostics) {
    Model *current = session->model;
    Model *saved = model_load(path, diagnostics);
    Script script;
    session->model = saved;
    bool loaded = saved && parse_model_script(saved, &script, arena, diagnostics) &&
                  replace_source(session, script_join(&script, SESSION_NAME), saved->inputs, false,
                                 diagnostics);
    if (loaded)
        saved->inputs->sealed = false;
    else
        session->model = current;
    model_free(loaded ? current : saved);
    return loaded;
}

bool session_load(Session *session, const char *path, Arena *arena, Diagnostics *diagnostics) {
    return path_is_model(path) ? load_model(session, path, arena, diagnostics)
                               : load_problem(session, path, arena, diagnostics);
}

// `path` relative to the directory of `file` if it is inside it, and else absolute.
static const char *make_relative_path(Arena *arena, const char *file, const char *path) {
    char directory[PATH_MAX];
    char target[PATH_MAX];
    if (!strchr(file, '/') || !realpath(path_resolve_relative(arena, file, "."), directory) ||
        !realpath(path, target))
        return path;
    size_t length = strlen(directory);
    bool below = strncmp(directory, target, length) == 0 && target[length] == '/';
    return arena_format(arena, "%s", below ? target + length + 1 : target);
}

bool session_save(const Session *session, const char *path, Arena *arena,
                  Diagnostics *diagnostics) {
    if (path_ends_with(path, ".safetensors"))
        return model_save(session->model, path, OUTPUT_SYNCED, diagnostics);
    if (!model_check_not_dependency(session->model, path, diagnostics))
        return false;
    Script script = parse_current_script(session, arena);
    script_rewrite_paths(&script, make_relative_path, path);
    Source source = script_join(&script, path);
    return file_write(path, source.text, source.length, OUTPUT_SYNCED, diagnostics);
}

void session_list(const Session *session, FILE *stream, Arena *arena) {
    Script script = parse_current_script(session, arena);
    const ProblemInfo *info = &session->model->problem->info;
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &info->terms[i];
        if (term->on_interface || term->span.source != session->model->source)
            continue;
        ScriptEntry *entry = &script.entries[script_find_entry(&script, term->span.begin)];
        if (!entry->statement->label)
            entry->comment = arena_format(arena, "  # %s%s", term->label, entry->comment);
    }
    fputs(script_join(&script, SESSION_NAME).text, stream);
}

const char *session_get_name(const Session *session, int index) {
    return index >= 0 && index < session->names.count ? session->names.items[index] : nullptr;
}

Model *session_get_model(Session *session, Diagnostics *diagnostics) {
    const Model *model = session->model;
    bool complete = !model->partial ||
                    replace_source(session, *model->source, model->inputs, true, diagnostics);
    return complete ? session->model : nullptr;
}
