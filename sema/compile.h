// The front end's entry points: source text to a checked Problem, and later queries of its names.
#pragma once

#include "io/csv/table.h"
#include "ir/problem.h"

// Resolves `use`, `data`, `reference` and `import` against files or a saved model. Embed it as the
// first member. Each function returns nullptr after reporting an error at `span`, whose source is
// the referring file.
typedef struct Loader {
    // `name` is a path or, if `library` is set, a module of the standard library. The same module
    // always yields the same pointer.
    const Source *(*module)(struct Loader *loader, const char *name, bool library, Span span,
                            Diagnostics *diagnostics);
    const Table *(*table)(struct Loader *loader, const char *path, bool has_header, Span span,
                          Diagnostics *diagnostics);
    // The bytes for geometry_parse().
    const Source *(*geometry)(struct Loader *loader, const char *path, Span span,
                              Diagnostics *diagnostics);
} Loader;

typedef struct {
    const Source *source;
    Loader *loader;
    const char *const *overrides; // "nu=0.02" or "adam.steps=10"
    int override_count;
    bool partial; // an incomplete REPL script: it may lack a domain, fields or terms
    bool format1; // the problem of a format-1 model file, whose `interpolate` has no limiter
} ProblemInput;

// Parses, lowers and runs all passes. Returns nullptr after reporting errors.
Problem *problem_compile(Arena *arena, const ProblemInput *input, Diagnostics *diagnostics);

// Compiles an expression in the problem's scope. Returns false after reporting errors.
bool problem_expression(Problem *problem, const Source *source, Tensor *result,
                        Diagnostics *diagnostics);

typedef enum {
    NAME_NONE,
    NAME_PARAM,
    NAME_LET,
    NAME_FUNCTION, // a `let` with arguments
    NAME_COORDINATE,
    NAME_FIELD,
    NAME_UNKNOWN,
    NAME_SHAPE,
    NAME_TABLE,
    NAME_BUILTIN,
} NameKind;

typedef struct {
    const char **items;
    int count;
} NameList;

// Every name that an expression may use: declared, from the library, or built in.
NameList problem_names(Arena *arena, const Problem *problem);

NameKind problem_name_kind(const Problem *problem, const char *name);

// The location of the name's declaration, or an empty Span.
Span problem_name_span(const Problem *problem, const char *name);

// Prints a line for each shape that has named groups.
void problem_list_groups(Arena *arena, const Problem *problem, FILE *stream);
