#include "report/html_report.h"

#include "io/text.h"
#include "report/summary.h"

#include <math.h>
#include <string.h>

// The content security policy forbids scripts and all requests.
static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;\n"
    "       max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }\n"
    "h1 { font-size: 1.6rem; }\n"
    "h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }\n"
    "img { max-width: 100%; }\n"
    "pre { background: #f5f5f5; padding: .8rem 1rem; overflow-x: auto; }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums; }\n"
    "th, td { padding: .2rem 1.5rem .2rem 0; text-align: left; border-bottom: 1px solid #ddd; }\n"
    ".status { padding: .1rem 1rem; border-left: .4rem solid #777; background: #f5f5f5; }\n"
    ".converged { border-color: #007a58; background: #edf8f3; }\n"
    ".not_converged, .interrupted { border-color: #c24e00; background: #fdf2ea; }\n"
    "</style>\n";

static void write_element(FILE *stream, const char *tag, const char *text) {
    fprintf(stream, "<%s>", tag);
    text_write_markup(stream, text);
    fprintf(stream, "</%s>\n", tag);
}

// The list of headings ends with nullptr.
static void open_table(FILE *stream, const char *title, const char *const *headings) {
    write_element(stream, "h2", title);
    fputs("<table>\n<tr>", stream);
    for (; *headings; headings++)
        write_element(stream, "th", *headings);
    fputs("</tr>\n", stream);
}

static void open_row(FILE *stream, const char *name) {
    fputs("<tr>", stream);
    write_element(stream, "td", name);
}

static void write_number(FILE *stream, double value, int digits) {
    if (isnan(value))
        write_element(stream, "td", "–");
    else
        fprintf(stream, "<td>%.*g</td>", digits, value);
}

static void write_status(FILE *stream, const Model *model) {
    const Summary *summary = &model->run.summary;
    fprintf(stream, "<div class=\"status %s\">\n<p><strong>%s</strong> after %ld step%s, %.2f s%s",
            get_status_name(summary->status),
            summary->status == SOLVE_NOT_CONVERGED ? "not converged"
                                                   : get_status_name(summary->status),
            summary->steps, summary->steps == 1 ? "" : "s", summary->train_seconds,
            *summary->stopped ? ": " : "");
    text_write_markup(stream, summary->stopped);
    fputs("</p>\n", stream);
    if (!isnan(summary->estimated_error))
        fprintf(stream, "<p>Estimated relative error: %.1e</p>\n", summary->estimated_error);
    Arena arena = {0};
    fprintf(stream, "<p>Ansatz: %s</p>\n", summary_describe_ansatz(&arena, model->run.solution));
    arena_free(&arena);
    for (int i = 0; i < summary->remark_count; i++) {
        fprintf(stream, "<p><em>%s:</em> ",
                summary->remarks[i].severity == SEVERITY_NOTE ? "note" : "warning");
        text_write_markup(stream, summary->remarks[i].message);
        fputs("</p>\n", stream);
    }
    fputs("</div>\n", stream);
}

static void write_errors(FILE *stream, const Summary *summary) {
    if (summary->error_count == 0)
        return;
    open_table(stream, "Errors against known solutions",
               (const char *[]){"quantity", "relative L2 error", nullptr});
    for (int i = 0; i < summary->error_count; i++) {
        open_row(stream, summary->errors[i].name);
        write_number(stream, summary->errors[i].error, 3);
        fputs("</tr>\n", stream);
    }
    fputs("</table>\n", stream);
}

static void write_outputs(FILE *stream, const ProblemInfo *info, const Summary *summary) {
    if (summary->output_count == 0)
        return;
    Arena arena = {0};
    open_table(stream, "Outputs", (const char *[]){"name", "value", "estimated error", nullptr});
    for (int i = 0; i < summary->output_count; i++) {
        open_row(stream, summary->outputs[i].name);
        write_element(stream, "td",
                      summary_format_output(&arena, &info->domain, &summary->outputs[i]));
        write_number(stream, summary->outputs[i].error, 2);
        fputs("</tr>\n", stream);
    }
    fputs("</table>\n", stream);
    arena_free(&arena);
}

static void write_unknowns(FILE *stream, const Model *model) {
    if (model->problem->info.unknown_count == 0)
        return;
    bool has_modes = model->problem->info.eigenproblem.mode_count > 0;
    open_table(stream, has_modes ? "Eigenvalues" : "Unknowns",
               (const char *[]){"name", "value", has_modes ? "estimated error" : "standard error",
                                nullptr});
    Arena arena = {};
    NamedEstimates list = summary_list_unknowns(&arena, model);
    for (int i = 0; i < list.count; i++) {
        UnknownEstimate estimate = list.items[i].estimate;
        open_row(stream, list.items[i].name);
        write_number(stream, estimate.value, 8);
        if (estimate.determined)
            write_number(stream, estimate.standard_error, 2);
        else
            write_element(stream, "td", "not determined by the data");
        fputs("</tr>\n", stream);
    }
    fputs("</table>\n", stream);
    arena_free(&arena);
}

static void write_terms(FILE *stream, const ProblemInfo *info, const Summary *summary) {
    open_table(
        stream, "Terms",
        (const char *[]){"term", "kind", "points", "weight", "loss", "validation loss", nullptr});
    for (int i = 0; i < info->term_count; i++) {
        TermState state = summary->terms[i];
        open_row(stream, info->terms[i].label);
        write_element(stream, "td", term_kind_name(info->terms[i].kind));
        write_number(stream, (double)state.points, 15);
        write_number(stream, state.weight, 3);
        write_number(stream, state.loss, 3);
        write_number(stream, state.validation, 3);
        fputs("</tr>\n", stream);
    }
    fputs("</table>\n", stream);
}

static void write_image(FILE *stream, const char *title, Source picture) {
    write_element(stream, "h2", title);
    fprintf(stream, "<img alt=\"%s\" src=\"data:image/png;base64,", title);
    text_write_base64(stream, (const unsigned char *)picture.text, picture.length);
    fputs("\">\n", stream);
}

static void write_problem(FILE *stream, const Model *model) {
    write_element(stream, "h2", "Problem");
    write_element(stream, "pre", model->source->text);
    for (int i = 0; i < model->override_count; i++) {
        fputs("<p>With <code>--set ", stream);
        text_write_markup(stream, model->overrides[i]);
        fputs("</code></p>\n", stream);
    }
    if (*model->run.summary.settings) {
        write_element(stream, "h2", "Settings used");
        write_element(stream, "pre", model->run.summary.settings);
    }
}

void html_report_write(FILE *stream, const Model *model, Source solution, Source loss) {
    const ProblemInfo *info = &model->problem->info;
    const Summary *summary = &model->run.summary;
    const char *name = basename(model->source->name);
    fputs(head, stream);
    write_element(stream, "title", name);
    fputs("</head>\n<body>\n", stream);
    write_element(stream, "h1", name);
    write_status(stream, model);
    write_outputs(stream, info, summary);
    write_errors(stream, summary);
    write_unknowns(stream, model);
    write_image(stream, "Solution", solution);
    write_terms(stream, info, summary);
    write_image(stream, "Loss", loss);
    write_problem(stream, model);
    fputs("<p><small>Written by pdec " PDEC_VERSION "</small></p>\n</body>\n</html>\n", stream);
}
