// Entry points that inspect a problem without solving it: pdec_check and pdec_emit.
#include "sema/check.h"
#include "api/call.h"
#include "backend/cpu/jit.h"
#include "ir/print.h"
#include "model/integration/folding.h"
#include "model/model.h"
#include "report/text_table.h"
#include "sema/compile.h"

#include <math.h>
#include <string.h>

// The term's 1-based index in the weight list of its kind.
static const char *format_weight_index(Arena *arena, const ProblemInfo *info, int index) {
    const Term *term = &info->terms[index];
    int position = 1;
    for (int i = 0; i < index; i++)
        position += info->terms[i].kind == term->kind;
    return term->on_interface ? "-" : arena_format(arena, "%d", position);
}

static const char *format_support(Arena *arena, const Problem *problem, int index) {
    const Term *term = &problem->info.terms[index];
    const TermExprs *exprs = &problem->terms[index];
    const char *text = "the rows of a table";
    if (term->on_interface)
        text =
            arena_format(arena, "the interface %s = 0", print_expr(arena, problem, exprs->level));
    else if (!term->table)
        text = term->set->kind == SET_DOMAIN ? "everywhere"
                                             : print_set(arena, &problem->info.domain, term->set);
    if (exprs->where && !term->on_interface)
        text = arena_format(arena, "%s where %s", text, print_expr(arena, problem, exprs->where));
    enum { MAX_LENGTH = 100 };
    size_t cut =
        strlen(text) > MAX_LENGTH ? MAX_LENGTH + strcspn(text + MAX_LENGTH, " ") : strlen(text);
    return arena_format(arena, "%.*s%s", (int)cut, text, text[cut] ? " ..." : "");
}

static const char *format_exact_check(Arena *arena, const ExactCheck *trial) {
    if (trial->outcome == EXACT_NOT_CHECKED)
        return "-";
    return trial->outcome == EXACT_HOLDS
               ? "holds"
               : arena_format(arena, "off by %.2g", fabs(trial->residual));
}

static void list_terms(Arena *arena, const Problem *problem, const ExactCheck *trials,
                       FILE *stream) {
    const ProblemInfo *info = &problem->info;
    TextTable table = {arena, .column_count = 7};
    text_table_add_row(
        &table, (const char *[]){"term", "kind", "position", "weight", "points", "exact", "where"});
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &info->terms[i];
        text_table_add_row(&table,
                           (const char *[]){term->label, term_kind_name(term->kind),
                                            format_weight_index(arena, info, i),
                                            arena_format(arena, "%g", term->weight),
                                            arena_format(arena, "%zu", solve_first_points(info, i)),
                                            format_exact_check(arena, &trials[i]),
                                            format_support(arena, problem, i)});
    }
    text_table_print(&table, stream);
}

bool pdec_check(pdec_model *model, FILE *listing, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    check_well_posedness(model->problem, &call.diagnostics);
    Diagnostics discarded = {0}; // a solve gives these warnings
    Problem *folded = model_fold_constant_integrals(&call.arena, model, &discarded);
    diagnostics_free(&discarded);
    const ExactCheck *trials = check_exact_solution(&call.arena, folded, &call.diagnostics);
    if (listing &&
        check_channel_limit(model->problem, solve_first_request(&model->problem->info).architecture,
                            &call.diagnostics))
        list_terms(&call.arena, model->problem, trials, listing);
    if (listing)
        problem_list_groups(&call.arena, model->problem, listing);
    return call_end(&call, call.diagnostics.error_count == 0);
}

static bool emit(const Problem *problem, const char *stage, const char *cpu, FILE *stream,
                 ApiCall *call) {
    if (strcmp(stage, "ir") == 0) {
        fputs(print_problem(&call->arena, problem), stream);
        return true;
    }
    bool assembly = strcmp(stage, "asm") == 0;
    if (!assembly && strcmp(stage, "llvm") != 0)
        return report_error(&call->diagnostics, (Span){0},
                            "there is no stage '%s'; the stages are ir, llvm and asm", stage);
    Jit *jit = jit_create_for_training(problem, cpu);
    bool printed =
        jit_print(jit, solve_first_request(&problem->info),
                  assembly ? LISTING_ASSEMBLY : LISTING_LLVM, stream, &call->diagnostics);
    jit_free(jit);
    return printed;
}

bool pdec_emit(pdec_model *model, const char *stage, const char *cpu, FILE *stream,
               pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, emit(model->problem, stage, cpu ? cpu : model->cpu, stream, &call));
}
