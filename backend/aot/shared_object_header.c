#include "backend/aot/shared_object_text.h"
#include "io/text.h"
#include "ir/print.h"
#include "support/text.h"

#include <string.h>

enum { MAX_LINE_LENGTH = 1000 };

typedef struct {
    Arena *arena;
    FILE *stream;
    const ObjectSpec *spec;
    const ProblemInfo *info;
    const char *upper_name; // the name, for constants
} HeaderWriter;

// Writes one comment line. All user text passes through here, so it cannot start a new line, or
// continue the comment with a backslash or its trigraph.
__attribute__((format(printf, 2, 3))) static void write_comment(const HeaderWriter *header,
                                                                const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(header->arena, format, arguments);
    va_end(arguments);
    fputs(*text ? "// " : "//", header->stream);
    for (const char *at = text_sanitise(header->arena, text, strlen(text), MAX_LINE_LENGTH); *at;
         at++)
        fputc(*at == '\\' || *at == '?' ? '_' : *at, header->stream);
    fputc('\n', header->stream);
}

static const char *append_item(const HeaderWriter *header, const char *list, const char *item) {
    return strlen(list) > MAX_LINE_LENGTH
               ? list
               : arena_format(header->arena, "%s%s%s", list, *list ? ", " : "", item);
}

static void write_constants(const HeaderWriter *header) {
    const char *upper_name = header->upper_name;
    const ProblemInfo *info = header->info;
    fprintf(header->stream,
            "enum {\n    %s_COORDINATES = %d,\n    %s_FIELDS = %d,\n    %s_PARAMS = %d,\n"
            "    %s_TERMS = %d\n};\n\n",
            upper_name, info->domain.axis_count, upper_name, info->field_count, upper_name,
            header->spec->problem->param_count, upper_name, info->term_count);
#define WRITE_CODE(NAME, meaning)                                                                  \
    fprintf(header->stream, "    %s_" #NAME " = %d, // " meaning "\n", upper_name, OBJECT_##NAME);
    fputs("// What the functions return.\nenum {\n", header->stream);
    OBJECT_CODES(WRITE_CODE)
    fputs("};\n\n", header->stream);
}

static void write_term(const HeaderWriter *header, int index) {
    const Term *term = &header->info->terms[index];
    const ResidualExport *residual = &header->spec->residuals[index];
    if (residual->skip_reason) {
        write_comment(header, "  term %d, '%s', is left out: %s", index, term->label,
                      residual->skip_reason);
        return;
    }
    const char *inputs = "";
    for (int i = 0; i < residual->inputs.count; i++)
        inputs = append_item(header, inputs, residual->input_names[i]);
    write_comment(header, "  term %d, '%s': %d output%s from %d input%s: %s", index, term->label,
                  term->output_count, term->output_count == 1 ? "" : "s", residual->inputs.count,
                  residual->inputs.count == 1 ? "" : "s", inputs);
}

static void write_param(const HeaderWriter *header, int index) {
    const Problem *problem = header->spec->problem;
    const Param *param = &problem->params[index];
    const char *remark = param->structural ? ", fixed" : "";
    if (param_is_derived(param))
        remark = arena_format(header->arena, "; left at that, it follows %s",
                              print_expr(header->arena, problem, param->definition));
    write_comment(header, "  params[%d] is %s = %s%s", index, param->name,
                  number_text(param->value).text, remark);
}

static void write_residual(const HeaderWriter *header) {
    fputs("// A term's residual, left side minus right, from its inputs. `inputs` is n x inputs,\n"
          "// `residuals` n x outputs, and `jacobian` n x outputs x inputs or NULL. `params` has\n"
          "// every param, or is NULL for the values below.\n",
          header->stream);
    for (int i = 0; i < header->info->term_count; i++)
        write_term(header, i);
    for (int i = 0; i < header->spec->problem->param_count; i++)
        write_param(header, i);
    fprintf(header->stream,
            "int %s_residual(int term, size_t n, const double *inputs, const double *params,\n"
            "    double *residuals, double *jacobian);\n\n",
            header->spec->name);
}

static void write_eval(const HeaderWriter *header) {
    const ProblemInfo *info = header->info;
    fputs("// The solution's fields. `points` is n x coordinates, `fields` n x fields, and "
          "`gradient`\n"
          "// n x fields x coordinates or NULL. A point outside these intervals gives NaN.\n",
          header->stream);
    for (int i = 0; i < info->domain.axis_count; i++) {
        const Axis *axis = &info->domain.axes[i];
        write_comment(header, "  coordinate %d is %s in [%s, %s]%s", i, axis->name,
                      number_text(axis->low).text, number_text(axis->high).text,
                      axis->periodic ? ", but periodic, so it may have any value" : "");
    }
    for (int i = 0; i < info->field_count; i++)
        write_comment(header, "  field %d is %s%s", i, info->fields[i].name,
                      info->fields[i].region ? ", which is NaN outside its region" : "");
    if (info->domain.shape)
        write_comment(header,
                      "A point outside the domain's shape, such as in a hole, gives NaN too.");
    for (int i = 0; i < info->unknown_count && info->eigenproblem.mode_count == 0; i++)
        write_comment(header, "Training found %s = %s.", info->unknowns[i].name,
                      number_text(object_get_unknown(header->spec, i)).text);
    fprintf(header->stream,
            "int %s_eval(size_t n, const double *points, double *fields, double *gradient);\n\n",
            header->spec->name);
}

static void write_modes(const HeaderWriter *header) {
    int count = header->info->eigenproblem.mode_count;
    const char *name = header->spec->name;
    fprintf(header->stream,
            "// The same for a mode from 1 to %s_MODES; %s_eval gives the first.\n"
            "enum { %s_MODES = %d };\n"
            "int %s_eval_mode(int mode, size_t n, const double *points, double *fields,\n"
            "    double *gradient);\n\n"
            "// The eigenvalue of each mode, as an initialiser.\n#define %s_EIGENVALUES {",
            header->upper_name, name, header->upper_name, count, name, header->upper_name);
    for (int mode = 1; mode <= count; mode++)
        fprintf(header->stream, " \\\n    %s,",
                number_text(object_get_unknown(header->spec, mode)).text);
    fputs(" \\\n}\n\n", header->stream);
}

static void write_training(const HeaderWriter *header) {
    Architecture network = header->spec->requests[0].architecture;
    write_comment(header,
                  "For pdec_train() of <pdec_runtime.h>: the kernels of a %s %d x %d %s network.",
                  network_kind_name(network.kind), network.depth, network.width,
                  activation_name(network.activation));
    fprintf(header->stream,
            "// NULL if this processor cannot run them.\n"
            "const struct pdec_training *%s_training(void);\n\n",
            header->spec->name);
}

static const char *to_upper_case(Arena *arena, const char *name) {
    char *upper_name = arena_copy_string(arena, name, strlen(name));
    for (char *at = upper_name; *at; at++)
        if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
    return upper_name;
}

const char *object_format_header(Arena *arena, const ObjectSpec *spec, const char *origin) {
    Text text;
    HeaderWriter header = {arena, text_open(&text), spec, &spec->problem->info,
                           to_upper_case(arena, spec->name)};
    fputs(OBJECT_HEADER_MARK PDEC_VERSION ", which replaces this file each time.\n", header.stream);
    write_comment(&header, "The problem is %s.", origin);
    fprintf(header.stream,
            "//\n// The functions are thread-safe. Arrays hold one row for each of n points.\n"
            "#ifndef PDEC_OBJECT_%s_H\n#define PDEC_OBJECT_%s_H\n\n#include <stddef.h>\n\n"
            "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
            header.upper_name, header.upper_name);
    write_constants(&header);
    fprintf(header.stream,
            "// JSON, with the coordinates, fields, unknowns, params and terms.\n"
            "const char *%s_describe(void);\n\n",
            spec->name);
    write_residual(&header);
    if (spec->solution)
        write_eval(&header);
    if (spec->solution && header.info->eigenproblem.mode_count > 0)
        write_modes(&header);
    if (spec->request_count > 0)
        write_training(&header);
    fputs("#ifdef __cplusplus\n}\n#endif\n\n#endif\n", header.stream);
    return text_close(&text, arena);
}
