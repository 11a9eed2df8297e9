#include "model/overwrite.h"

#include "io/file.h"
#include "model/inputs.h"

#include <string.h>
#include <sys/stat.h>

bool path_is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return first && second && stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool tables_equal(const Table *a, const Table *b) {
    bool equal = a->row_count == b->row_count && a->column_count == b->column_count;
    for (int i = 0; equal && i < a->column_count; i++)
        equal = memcmp((const void *)a->columns[i], (const void *)b->columns[i],
                       a->row_count * sizeof(double)) == 0;
    return equal;
}

// Whether `path` is the input that was read as `name`, which is either `source` or `table`. The
// project may have moved since, so a file with the same base name and contents counts too.
static bool is_input(const char *path, const char *name, const Source *source, const Table *table) {
    if (path_is_same_file(path, name))
        return true;
    if (strcmp(basename(path), basename(name)) != 0 || !path_is_same_file(path, path))
        return false;
    Arena arena = {0};
    Diagnostics discarded = {0};
    const Source *bytes = file_read(&arena, path, TABLE_MAX_BYTES, (Span){0}, &discarded);
    const Table *parsed = bytes && table ? table_parse(&arena, bytes, &discarded) : nullptr;
    if (bytes && table && !(parsed && tables_equal(parsed, table)))
        parsed = table_parse_without_header(&arena, bytes, &discarded);
    bool equal = table ? parsed && tables_equal(parsed, table)
                       : bytes && bytes->length == source->length &&
                             memcmp(bytes->text, source->text, source->length) == 0;
    diagnostics_free(&discarded);
    arena_free(&arena);
    return equal;
}

static bool report_input(const char *path, Diagnostics *diagnostics) {
    return report_error(diagnostics, (Span){0},
                        "%s is an input of the problem, and the output would replace it; choose "
                        "another output path",
                        path);
}

bool model_check_not_dependency(const Model *model, const char *path, Diagnostics *diagnostics) {
    const Inputs *inputs = model->inputs;
    for (int i = 0; path && i < inputs->dependency_count; i++) {
        const Dependency *dependency = &inputs->dependencies[i];
        if (dependency->kind == DEPENDENCY_LIBRARY)
            continue;
        bool is_table = dependency_is_table(dependency->kind);
        const Table *table = is_table ? inputs->tables[dependency->target] : nullptr;
        const Source *module = is_table ? nullptr : inputs->modules[dependency->target];
        if (path_is_same_file(path, dependency->identity) ||
            is_input(path, is_table ? table->name : module->name, module, table))
            return report_input(path, diagnostics);
    }
    return true;
}

bool model_check_not_input(const Model *model, const char *path, Diagnostics *diagnostics) {
    if (path && is_input(path, model->source->name, model->source, nullptr))
        return report_input(path, diagnostics);
    return model_check_not_dependency(model, path, diagnostics);
}
