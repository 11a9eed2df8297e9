// A Loader that reads no files. A "path" is the file's own text, with | for a line end and ' for a
// quote. The path "main" is the problem itself.
#pragma once

#include "ir/problem.h"
#include "sema/compile.h"
#include "stdlib/stdlib.h"

#include <string.h>

typedef struct {
    Loader base;
    Arena *arena;
    const Source *main;
    const Source **files;
    int file_count;
} TextLoader;

static inline const Source *text_file(TextLoader *loader, const char *path, const char *name) {
    char *text = arena_format(loader->arena, "%s", path);
    for (char *at = strpbrk(text, "|'"); at; at = strpbrk(at, "|'"))
        *at = *at == '|' ? '\n' : '"';
    for (int i = 0; i < loader->file_count; i++)
        if (strcmp(loader->files[i]->text, text) == 0)
            return loader->files[i];
    const Source *file =
        ARENA_COPY(loader->arena, Source, &((Source){name, text, strlen(text)}), 1);
    ARENA_PUSH(loader->arena, const Source *, loader->files, loader->file_count) = file;
    return file;
}

static inline const Source *text_module(Loader *base, const char *name, bool library, Span span,
                                        Diagnostics *diagnostics) {
    TextLoader *loader = (TextLoader *)base;
    if (!library)
        return strcmp(name, "main") == 0 ? loader->main : text_file(loader, name, "module.pde");
    const Source *module = stdlib_module(name);
    if (!module)
        report_error(diagnostics, span, "there is no module `%s`", name);
    return module;
}

static inline const Table *text_table(Loader *base, const char *path, bool has_header, Span span,
                                      Diagnostics *diagnostics) {
    TextLoader *loader = (TextLoader *)base;
    (void)span;
    return (has_header ? table_parse : table_parse_without_header)(
        loader->arena, text_file(loader, path, "table.csv"), diagnostics);
}

static inline const Source *text_geometry(Loader *base, const char *path,
                                          [[maybe_unused]] Span span,
                                          [[maybe_unused]] Diagnostics *diagnostics) {
    return text_file((TextLoader *)base, path, "geometry");
}

static inline Loader *text_loader(Arena *arena, const Source *main) {
    TextLoader *loader = ARENA_NEW(arena, TextLoader);
    *loader = (TextLoader){
        .base = {text_module, text_table, text_geometry}, .arena = arena, .main = main};
    return &loader->base;
}
