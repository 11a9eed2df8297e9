// Reads a table through the Loader, names its columns, and converts their units.
#include "sema/lower.h"

#include <string.h>

// A heading such as "re(p)" looks like a name with a unit.
static bool names_complex_part(Scope *scope, const char *name, const char *unit) {
    LoweringContext end = scope_end(scope);
    size_t length = strcspn(name, "(");
    const Binding *binding =
        scope_find(&end, arena_copy_string(scope->arena, unit, strcspn(unit, "[")));
    return length == 2 && (strncmp(name, "re", 2) == 0 || strncmp(name, "im", 2) == 0) && binding &&
           (binding->kind == NAME_FIELD || binding->kind == NAME_LET) &&
           (name[2] == '\0' || strncmp(name + 3, unit, strlen(unit)) == 0);
}

// A copy of a table whose arrays can be changed.
typedef struct {
    Table *table;
    const char **names, **errors;
    const double **columns;
} TableCopy;

static TableCopy copy_table(Arena *arena, const Table *table) {
    int count = table->column_count;
    TableCopy copy = {ARENA_COPY(arena, Table, table, 1),
                      ARENA_COPY(arena, const char *, table->column_names, count),
                      table->column_errors
                          ? ARENA_COPY(arena, const char *, table->column_errors, count)
                          : ARENA_ARRAY(arena, const char *, count),
                      ARENA_COPY(arena, const double *, table->columns, count)};
    copy.table->column_names = copy.names;
    copy.table->column_errors = copy.errors;
    copy.table->columns = copy.columns;
    return copy;
}

// An unknown unit is an error only if its column is used.
static void convert_column(Scope *scope, const TableCopy *copy, int column, Span span) {
    const Table *table = copy->table;
    const char *unit = table->column_units[column], *name = copy->names[column];
    UnitConversion conversion;
    const char *error = units_find_conversion(scope->arena, &scope->units, unit, &conversion);
    bool is_si = conversion.factor == 1 && conversion.offset == 0;
    if (!scope->has_units) {
        if (!error && !is_si)
            report_note(scope->diagnostics, span,
                        "column '%s' of %s is in %s, which is not SI; it is not converted, since "
                        "the problem uses no unit",
                        name, table->name, unit);
        return;
    }
    if (strcmp(unit, "C") == 0 || strcmp(unit, "F") == 0)
        report_warning(scope->diagnostics, span,
                       "the unit %s of column '%s' of %s means %s; a temperature is in deg%s", unit,
                       name, table->name, *unit == 'C' ? "coulomb" : "farad", unit);
    if (error && !copy->errors[column])
        copy->errors[column] =
            arena_format(scope->arena, "%s, column '%s': %s", table->name, name, error);
    if (error || is_si)
        return;
    double *values = ARENA_ARRAY(scope->arena, double, table->row_count);
    for (size_t row = 0; row < table->row_count; row++)
        values[row] = units_convert(conversion, copy->columns[column][row]);
    copy->columns[column] = values;
}

const Table *load_table(Scope *scope, const Node *path) {
    const Table *table =
        scope->loader->table(scope->loader, path->text, true, path->span, scope->diagnostics);
    if (!table || !table->column_units)
        return table;
    TableCopy copy = copy_table(scope->arena, table);
    for (int i = 0; i < table->column_count; i++) {
        const char *unit = table->column_units[i];
        if (unit && names_complex_part(scope, copy.names[i], unit))
            copy.names[i] = arena_format(scope->arena, "%.2s(%s)", copy.names[i], unit);
        else if (unit)
            convert_column(scope, &copy, i, path->span);
    }
    LoweringContext end = scope_end(scope);
    size_t cost = scope->has_units ? table->row_count * (size_t)table->column_count / 64 : 0;
    return scope_count_steps(&end, path->span, cost) ? copy.table : nullptr;
}

const Table *load_table_with_names(const LoweringContext *context, const Node *path,
                                   const Node *names) {
    Scope *scope = context->scope;
    const Table *table =
        scope->loader->table(scope->loader, path->text, false, path->span, scope->diagnostics);
    if (!table)
        return nullptr;
    if (table->column_count != names->count) {
        scope_error(context, names->span, "%s has %d columns, but this names %d", table->name,
                    table->column_count, names->count);
        return nullptr;
    }
    TableCopy copy = copy_table(scope->arena, table);
    for (int i = 0; i < names->count; i++) {
        copy.names[i] = names->children[i]->text;
        for (int k = 0; k < i; k++)
            if (strcmp(copy.names[k], copy.names[i]) == 0) {
                scope_error(context, names->children[i]->span, "two columns are named `%s`",
                            copy.names[i]);
                return nullptr;
            }
    }
    return copy.table;
}
