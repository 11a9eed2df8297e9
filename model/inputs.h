// The modules and tables of a problem. Each is read once and kept, so that the problem can be
// compiled again, or saved and loaded, without its files.
#pragma once

#include "ir/problem.h"
#include "sema/compile.h"

typedef enum {
    DEPENDENCY_FILE,
    DEPENDENCY_LIBRARY,
    DEPENDENCY_TABLE,
    DEPENDENCY_ROWS,     // a table with no header
    DEPENDENCY_GEOMETRY, // kept as a module
    DEPENDENCY_KIND_COUNT
} DependencyKind;

static inline bool dependency_is_table(DependencyKind kind) {
    return kind == DEPENDENCY_TABLE || kind == DEPENDENCY_ROWS;
}

enum { MAIN_SOURCE = -1 };

// A name in a `use`, `data` or `reference` statement or in a shape, and the input that it resolved
// to.
typedef struct {
    DependencyKind kind;
    int requester; // a module, or MAIN_SOURCE
    const char *name;
    int target;           // a table or a module
    const char *identity; // the real path or the library name; nullptr if loaded from format 1
} Dependency;

typedef struct Inputs {
    Loader loader;
    Arena arena;
    bool sealed; // no further file may be read
    const Source **modules;
    const Table **tables;
    Dependency *dependencies;
    int module_count, table_count, dependency_count;
} Inputs;

Inputs *inputs_create(void);
void inputs_free(Inputs *inputs);

// Resolves `path` against the directory of the file `origin`.
const char *path_resolve_relative(Arena *arena, const char *origin, const char *path);
