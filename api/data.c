// pdec_compile_with_data: tables in memory, in place of a problem's files.
#include "api/call.h"
#include "io/csv/table_names.h"
#include "io/csv/table_rows.h"
#include "io/text.h"
#include "lexer/lexer.h"
#include "model/compile.h"
#include "model/inputs.h"

#include <math.h>
#include <string.h>

static bool is_token(TokenList tokens, int index, int kind, const char *text) {
    return index >= 0 && index < tokens.count && tokens.items[index].kind == kind &&
           (!text || strcmp(tokens.items[index].text, text) == 0);
}

// The path that `name` stands for: that of `data NAME = "PATH"`, or itself if it is such a path.
static const char *find_path(TokenList tokens, const char *name) {
    for (int i = 0; i < tokens.count; i++) {
        if (!is_token(tokens, i, TOKEN_STRING, nullptr))
            continue;
        bool is_assigned = is_token(tokens, i - 1, '=', nullptr);
        if ((is_assigned && is_token(tokens, i - 2, TOKEN_NAME, name)) ||
            (is_token(tokens, i, TOKEN_STRING, name) &&
             (is_assigned || is_token(tokens, i - 1, TOKEN_DECLARE, "reference"))))
            return tokens.items[i].text;
    }
    return nullptr;
}

static bool uses_name(TokenList tokens, const char *name) {
    for (int i = 0; i < tokens.count; i++)
        if (is_token(tokens, i, TOKEN_NAME, name))
            return true;
    return false;
}

static const char *check_column(Arena *arena, const Table *table, int column) {
    const char *name = table->column_names[column];
    if (find_duplicate_name(table->column_names, table->column_count, column) >= 0)
        return arena_format(arena, "%s has two columns named '%s'", table->name, name);
    for (size_t row = 0; row < table->row_count; row++)
        if (isinf(table->columns[column][row]))
            return arena_format(arena, "%s, row %zu, column '%s': the value is infinite",
                                table->name, row + 1, name);
    return nullptr;
}

static const Table *copy_table(Arena *arena, const pdec_data *data, Diagnostics *diagnostics) {
    int count = count_strings(data->column_names);
    if (count == 0 || data->row_count == 0 || count > TABLE_MAX_COLUMNS ||
        data->row_count > (size_t)(TABLE_MAX_CELLS / count)) {
        report_error(diagnostics, (Span){0},
                     "the table '%s' has %zu rows of %d numeric columns; it needs at least one of "
                     "each, and at most %d columns and %d cells",
                     data->name, data->row_count, count, TABLE_MAX_COLUMNS, TABLE_MAX_CELLS);
        return nullptr;
    }
    const char **names = ARENA_ARRAY(arena, const char *, count);
    const char **errors = ARENA_ARRAY(arena, const char *, count);
    const char **units = ARENA_ARRAY(arena, const char *, count);
    const double **columns = ARENA_ARRAY(arena, const double *, count);
    for (int i = 0; i < count; i++) {
        const char *name = text_sanitise(arena, data->column_names[i],
                                         strlen(data->column_names[i]), TABLE_MAX_NAME_CHARACTERS);
        names[i] = arena_copy_string(arena, name, get_length_without_unit(name));
        units[i] = copy_heading_unit(arena, name);
        columns[i] = ARENA_COPY(arena, double, data->columns[i], data->row_count);
    }
    Table table = {arena_format(arena, "%s", data->name),
                   names,
                   count,
                   data->row_count,
                   columns,
                   errors,
                   nullptr,
                   units};
    for (int i = 0; i < count; i++)
        errors[i] = check_column(arena, &table, i);
    return ARENA_COPY(arena, Table, &table, 1);
}

// Records the table as the result of reading `path`, so that the loader opens no file.
static bool add_table(Inputs *inputs, const char *path, const pdec_data *data,
                      Diagnostics *diagnostics) {
    Arena *arena = &inputs->arena;
    for (int i = 0; i < inputs->dependency_count; i++)
        if (strcmp(inputs->dependencies[i].name, path) == 0)
            return report_error(diagnostics, (Span){0}, "two tables are given for \"%s\"", path);
    const Table *table = copy_table(arena, data, diagnostics);
    if (!table)
        return false;
    ARENA_PUSH(arena, Dependency, inputs->dependencies, inputs->dependency_count) =
        (Dependency){.kind = DEPENDENCY_TABLE,
                     .requester = MAIN_SOURCE,
                     .name = arena_format(arena, "%s", path),
                     .target = inputs->table_count};
    ARENA_PUSH(arena, const Table *, inputs->tables, inputs->table_count) = table;
    return true;
}

// Missing `data` statements are put at the start of the first line, which keeps the line numbers.
static bool add_tables(Inputs *inputs, Source *source, const pdec_data *tables, int table_count,
                       ApiCall *call) {
    TokenList tokens = {0};
    if (table_count > 0 && !tokenize(&call->arena, source, &tokens, &call->diagnostics))
        return false;
    for (int i = 0; i < table_count; i++) {
        const pdec_data *data = &tables[i];
        const char *path = find_path(tokens, data->name);
        if (!path && !uses_name(tokens, data->name))
            return report_error(&call->diagnostics, (Span){0},
                                "the table '%s' is given, but %s does not use it", data->name,
                                source->name);
        if (!path) {
            path = data->name;
            source->text =
                arena_format(&call->arena, "data %s = \"%s\"; %s", path, path, source->text);
            source->length = strlen(source->text);
        }
        if (!add_table(inputs, path, data, &call->diagnostics))
            return false;
    }
    return true;
}

pdec_model *pdec_compile_with_data(const char *text, const char *name, const char *const *overrides,
                                   const pdec_data *tables, int table_count,
                                   pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    Inputs *inputs = inputs_create();
    CompileOptions options = {.source = {name ? name : "<text>", text, strlen(text)},
                              .overrides = overrides,
                              .override_count = count_strings(overrides)};
    Model *model = add_tables(inputs, &options.source, tables, table_count, &call)
                       ? model_compile(&options, inputs, &call.diagnostics)
                       : nullptr;
    if (!model)
        inputs_free(inputs);
    call_end(&call, model);
    return model;
}
