#include "model/inputs.h"

#include "io/cad/formats.h"
#include "io/file.h"
#include "io/text.h"
#include "lexer/lexer.h"
#include "stdlib/stdlib.h"
#include "support/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *path_resolve_relative(Arena *arena, const char *origin, const char *path) {
    const char *slash = strrchr(origin, '/');
    int directory = slash && path[0] != '/' ? (int)(slash - origin) + 1 : 0;
    return arena_format(arena, "%.*s%s", directory, origin, path);
}

static const Source *find_library_module(Arena *arena, const char *name, Span span,
                                         Diagnostics *diagnostics) {
    const Source *module = stdlib_module(name);
    if (module)
        return module;
    size_t count = 0;
    const char *const *names = stdlib_names(&count);
    const char *closest = find_closest_name(name, names, count);
    Text text;
    FILE *advice = text_open(&text);
    if (closest)
        fprintf(advice, "did you mean `%s`?", closest);
    else
        fprintf(advice, "a file is named in quotes, as in use \"%s.pde\". The modules are", name);
    for (size_t i = 0; !closest && i < count; i++)
        fprintf(advice, "%s %s", i ? "," : "", names[i]);
    report_error(diagnostics, span, "the library has no module `%s`; %s", name,
                 text_close(&text, arena));
    return nullptr;
}

// These two return the new entry's index, or -1 after reporting an error.
static int read_module(Inputs *inputs, const char *path, DependencyKind kind, Span span,
                       Diagnostics *diagnostics) {
    Arena *arena = &inputs->arena;
    const Source *module = nullptr;
    if (kind == DEPENDENCY_LIBRARY)
        module = find_library_module(arena, path, span, diagnostics);
    else if (kind == DEPENDENCY_GEOMETRY)
        module = geometry_read(arena, path, span, diagnostics);
    else
        module = file_read(arena, path, MAX_SOURCE_BYTES, span, diagnostics);
    if (!module)
        return -1;
    ARENA_PUSH(arena, const Source *, inputs->modules, inputs->module_count) = module;
    return inputs->module_count - 1;
}

static int read_table(Inputs *inputs, const char *path, bool has_header, Span span,
                      Diagnostics *diagnostics) {
    Arena bytes = {0};
    const Source *source = file_read(&bytes, path, TABLE_MAX_BYTES, span, diagnostics);
    const Table *table = source ? (has_header ? table_parse : table_parse_without_header)(
                                      &inputs->arena, source, diagnostics)
                                : nullptr;
    arena_free(&bytes);
    if (!table)
        return -1;
    ARENA_PUSH(&inputs->arena, const Table *, inputs->tables, inputs->table_count) = table;
    return inputs->table_count - 1;
}

static int read_target(Inputs *inputs, Dependency *dependency, const char *name, Span span,
                       Diagnostics *diagnostics) {
    Arena *arena = &inputs->arena;
    bool library = dependency->kind == DEPENDENCY_LIBRARY;
    const char *path =
        library || !span.source ? name : path_resolve_relative(arena, span.source->name, name);
    char real[PATH_MAX];
    dependency->identity =
        arena_format(arena, "%s", !library && realpath(path, real) ? real : path);
    for (int i = 0; i < inputs->dependency_count; i++) {
        const Dependency *other = &inputs->dependencies[i];
        if (other->kind == dependency->kind && other->identity &&
            strcmp(other->identity, dependency->identity) == 0)
            return other->target;
    }
    return dependency_is_table(dependency->kind)
               ? read_table(inputs, path, dependency->kind == DEPENDENCY_TABLE, span, diagnostics)
               : read_module(inputs, path, dependency->kind, span, diagnostics);
}

static int find_target(Inputs *inputs, DependencyKind kind, const char *name, Span span,
                       Diagnostics *diagnostics) {
    Arena scratch = {0};
    Dependency dependency = {kind, MAIN_SOURCE,
                             text_sanitise(&scratch, name, strlen(name), PATH_MAX), -1, nullptr};
    for (int i = 0; i < inputs->module_count; i++)
        if (inputs->modules[i] == span.source)
            dependency.requester = i;
    for (int i = 0; i < inputs->dependency_count; i++) {
        const Dependency *known = &inputs->dependencies[i];
        if (known->kind == kind && known->requester == dependency.requester &&
            strcmp(known->name, dependency.name) == 0)
            dependency.target = known->target;
    }
    if (dependency.target < 0 && inputs->sealed) {
        report_error(diagnostics, span, "the model does not hold '%s'", name);
    } else if (dependency.target < 0) {
        dependency.name = arena_format(&inputs->arena, "%s", dependency.name);
        dependency.target = read_target(inputs, &dependency, name, span, diagnostics);
        if (dependency.target >= 0)
            ARENA_PUSH(&inputs->arena, Dependency, inputs->dependencies, inputs->dependency_count) =
                dependency;
    }
    arena_free(&scratch);
    return dependency.target;
}

static const Source *load_module(Loader *loader, const char *name, bool library, Span span,
                                 Diagnostics *diagnostics) {
    Inputs *inputs = (Inputs *)loader;
    int target = find_target(inputs, library ? DEPENDENCY_LIBRARY : DEPENDENCY_FILE, name, span,
                             diagnostics);
    return target < 0 ? nullptr : inputs->modules[target];
}

static const Table *load_table(Loader *loader, const char *path, bool has_header, Span span,
                               Diagnostics *diagnostics) {
    Inputs *inputs = (Inputs *)loader;
    int target = find_target(inputs, has_header ? DEPENDENCY_TABLE : DEPENDENCY_ROWS, path, span,
                             diagnostics);
    return target < 0 ? nullptr : inputs->tables[target];
}

static const Source *load_geometry(Loader *loader, const char *path, Span span,
                                   Diagnostics *diagnostics) {
    Inputs *inputs = (Inputs *)loader;
    int target = find_target(inputs, DEPENDENCY_GEOMETRY, path, span, diagnostics);
    return target < 0 ? nullptr : inputs->modules[target];
}

Inputs *inputs_create(void) {
    Arena arena = {0};
    Inputs *inputs = ARENA_NEW(&arena, Inputs);
    *inputs = (Inputs){.loader = {load_module, load_table, load_geometry}, .arena = arena};
    return inputs;
}

void inputs_free(Inputs *inputs) {
    Arena arena = inputs ? inputs->arena : (Arena){0};
    arena_free(&arena);
}
