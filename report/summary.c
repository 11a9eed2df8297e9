#include "report/summary.h"

#include "abi/point_format.h"
#include "model/function_band.h"
#include "report/text_table.h"

#include <math.h>

static const char *format_loss(Arena *arena, double value) {
    return isnan(value) ? "-" : arena_format(arena, "%.2e", value);
}

static void print_status(const Summary *summary, FILE *stream) {
    fprintf(stream, "%s after %ld step%s, %.2f s",
            summary->status == SOLVE_NOT_CONVERGED ? "not converged"
                                                   : get_status_name(summary->status),
            summary->steps, summary->steps == 1 ? "" : "s", summary->train_seconds);
    if (*summary->stopped && summary->status != SOLVE_INTERRUPTED)
        fprintf(stream, ": %s", summary->stopped);
    fputc('\n', stream);
    if (!isnan(summary->estimated_error))
        fprintf(stream, "estimated relative error: %.1e\n", summary->estimated_error);
    for (int i = 0; i < summary->error_count; i++)
        fprintf(stream, "relative L2 error of %s: %.2e\n", summary->errors[i].name,
                summary->errors[i].error);
}

static void print_eigenvalues(const ProblemInfo *info, const Summary *summary, FILE *stream) {
    fputc('\n', stream);
    for (int mode = 1; mode <= info->eigenproblem.mode_count; mode++) {
        UnknownEstimate estimate = summary->unknowns[mode];
        fprintf(stream, "%s = %.11g", info->unknowns[mode].name, estimate.value);
        if (!isnan(estimate.standard_error))
            fprintf(stream, "  (estimated error %.1e)", estimate.standard_error);
        fputc('\n', stream);
    }
}

static void print_estimate(const char *name, UnknownEstimate estimate, FILE *stream) {
    fprintf(stream, "%s = %.8g", name, estimate.value);
    if (!estimate.determined)
        fputs("  (not determined by the data)", stream);
    else if (!isnan(estimate.standard_error))
        fprintf(stream, "  (standard error %.2g)", estimate.standard_error);
    fputc('\n', stream);
}

NamedEstimates summary_list_unknowns(Arena *arena, const Model *model) {
    constexpr int interval_count = 4;
    const Problem *problem = model->problem;
    const UnknownEstimate *estimates = model->run.summary.unknowns;
    NamedEstimates list = {};
    for (int i = problem->info.eigenproblem.mode_count > 0; i < problem->info.unknown_count; i++)
        if (problem->info.unknowns[i].coefficient_count == 0)
            ARENA_PUSH(arena, NamedEstimate, list.items, list.count) =
                (NamedEstimate){problem->info.unknowns[i].name, estimates[i]};
    for (int i = 0; i < problem->unknown_function_count; i++) {
        const UnknownFunction *function = &problem->unknown_functions[i];
        const FunctionBand *band = function_band_create(arena, model, i);
        for (int k = 0; k < BAND_POINT_COUNT; k += BAND_POINT_COUNT / interval_count)
            ARENA_PUSH(arena, NamedEstimate, list.items, list.count) = (NamedEstimate){
                arena_format(arena, "%s(%.10g)", function->name, band->arguments[k]),
                {band->values[k], band->standard_errors[k], estimates[function->first].determined}};
    }
    return list;
}

static void print_unknowns(Arena *arena, const Model *model, FILE *stream) {
    NamedEstimates list = summary_list_unknowns(arena, model);
    fputs(list.count > 0 ? "\n" : "", stream);
    for (int i = 0; i < list.count; i++)
        print_estimate(list.items[i].name, list.items[i].estimate, stream);
}

const char *summary_format_output(Arena *arena, const Domain *domain, const OutputValue *output) {
    const char *value = output->location && !isfinite(output->value)
                            ? "unbounded"
                            : arena_format(arena, "%.10g", output->value);
    if (!output->location)
        return value;
    return arena_format(
        arena, "%s at %s", value,
        domain_format_point(arena, domain, output->location, first_axes(domain->space_count)));
}

static void print_outputs(Arena *arena, const Domain *domain, const Summary *summary,
                          FILE *stream) {
    for (int i = 0; i < summary->output_count; i++) {
        const OutputValue *output = &summary->outputs[i];
        fprintf(stream, "%s%s = %s", i ? "" : "\n", output->name,
                summary_format_output(arena, domain, output));
        if (!isnan(output->error))
            fprintf(stream, "  (estimated error %.1e)", output->error);
        fputc('\n', stream);
    }
}

static void print_terms(Arena *arena, const ProblemInfo *info, const Summary *summary,
                        FILE *stream) {
    TextTable table = {arena, .column_count = 6};
    text_table_add_row(&table,
                       (const char *[]){"term", "kind", "points", "weight", "loss", "validation"});
    for (int i = 0; i < info->term_count; i++) {
        TermState state = summary->terms[i];
        text_table_add_row(&table, (const char *[]){info->terms[i].label,
                                                    term_kind_name(info->terms[i].kind),
                                                    arena_format(arena, "%zu", state.points),
                                                    arena_format(arena, "%.3g", state.weight),
                                                    format_loss(arena, state.loss),
                                                    format_loss(arena, state.validation)});
    }
    fputc('\n', stream);
    text_table_print(&table, stream);
}

const char *summary_describe_ansatz(Arena *arena, const Solution *solution) {
    const PatchSolution *patches = solution->patches;
    if (!patches) {
        Architecture network = solution->layout->architecture;
        return arena_format(
            arena, "network (%s %d x %d, %zu weights%s)", network_kind_name(network.kind),
            network.depth, network.width, solution->layout->weight_count,
            solution->window_count > 1
                ? arena_format(arena, " in each of %d windows", solution->window_count)
                : "");
    }
    int min_degree = MAX_PATCH_DEGREE, max_degree = 0;
    size_t member_count = solution->family ? solution->family->member_count : 1, cell_count = 0;
    for (const PatchSolution *member = patches; member < patches + member_count; member++)
        for (size_t i = 0; i < member->cell_count; i++, cell_count++) {
            int degree = member->cells[i].degree;
            min_degree = degree < min_degree ? degree : min_degree;
            max_degree = degree > max_degree ? degree : max_degree;
        }
    return arena_format(
        arena, "patches (%zu cell%s of degree %d%s%s)", cell_count, cell_count == 1 ? "" : "s",
        min_degree, max_degree > min_degree ? arena_format(arena, " to %d", max_degree) : "",
        member_count > 1 ? arena_format(arena, ", from %zu solves", member_count) : "");
}

void summary_print(Arena *arena, const Model *model, FILE *stream) {
    const Summary *summary = &model->run.summary;
    print_status(summary, stream);
    fprintf(stream, "ansatz: %s\n", summary_describe_ansatz(arena, model->run.solution));
    print_outputs(arena, &model->problem->info.domain, summary, stream);
    if (model->problem->info.eigenproblem.mode_count > 0)
        print_eigenvalues(&model->problem->info, summary, stream);
    else
        print_unknowns(arena, model, stream);
    print_terms(arena, &model->problem->info, summary, stream);
    if (*summary->settings)
        fprintf(stream, "\n# The settings that were used\n%s", summary->settings);
}
