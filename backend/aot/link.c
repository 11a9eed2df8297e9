#include "backend/aot/link.h"

#include "io/file.h"
#include "io/process.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LOG_BYTES = 1 << 24, SHOWN_LOG_BYTES = 2000 };

// The text of embedded/entry_points.c, after that of the headers which it includes.
static const char ENTRY_POINTS_SOURCE[] = {
#include "entry_points.inc"
};

static const char *get_environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : nullptr;
}

const char *link_find_compiler(const Target *target, Diagnostics *diagnostics) {
    if (get_environment("PDEC_CC"))
        return get_environment("PDEC_CC");
    if (target_has_host_architecture(target))
        return "cc";
    report_error(diagnostics, (Span){0},
                 "%s is of another family than this machine; name a C compiler for %s in the "
                 "environment variable PDEC_CC",
                 target->tune_cpu, target->level->triple);
    return nullptr;
}

typedef struct {
    const char *directory, *shell, *code, *library, *log;
} LinkPaths;

static bool create_temporary_directory(Arena *arena, LinkPaths *files, Diagnostics *diagnostics) {
    const char *directory = temporary_directory_create(arena, diagnostics);
    if (!directory)
        return false;
    *files = (LinkPaths){directory, arena_format(arena, "%s/entry_points.c", directory),
                         arena_format(arena, "%s/kernels.o", directory),
                         arena_format(arena, "%s/library.so", directory),
                         arena_format(arena, "%s/log", directory)};
    return true;
}

static void remove_temporary_directory(const LinkPaths *files) {
    const char *paths[] = {files->shell, files->code, files->library, files->log, files->directory};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        remove(paths[i]);
}

static bool run_compiler(Arena *arena, const LinkOptions *options, const LinkPaths *files,
                         Diagnostics *diagnostics) {
    const char *arguments[] = {options->compiler,
                               "-std=c11",
                               "-O2",
                               "-shared",
                               "-fPIC",
                               "-pthread",
                               "-fvisibility=hidden",
                               "-D_GNU_SOURCE",
                               arena_format(arena, "-DOBJECT_NAME=\"%s\"", options->name),
                               options->with_solution ? "-DWITH_SOLUTION" : "-UWITH_SOLUTION",
                               options->with_training ? "-DWITH_TRAINING" : "-UWITH_TRAINING",
                               options->with_modes ? "-DWITH_MODES" : "-UWITH_MODES",
                               arena_format(arena, "-DHAS_PATCHES=%d", options->has_patches),
                               arena_format(arena, "-DHAS_FAMILY=%d", options->has_family),
                               arena_format(arena, "-DHAS_SHAPES=%d", options->has_shapes),
                               "-Wl,-z,defs,--as-needed",
                               "-o",
                               files->library,
                               files->shell,
                               files->code,
                               "-lm",
                               nullptr};
    int status = 0;
    int error = process_run(arguments, files->log, &status);
    if (error)
        return report_error(diagnostics, (Span){0},
                            "cannot run '%s' to link the shared object: %s; install a C compiler, "
                            "or name one in the environment variable PDEC_CC",
                            options->compiler, strerror(error));
    if (status == 0)
        return true;
    const Source *log = file_read(arena, files->log, MAX_LOG_BYTES, (Span){0}, diagnostics);
    return report_error(diagnostics, (Span){0}, "'%s' could not link the shared object:\n%.*s",
                        options->compiler, SHOWN_LOG_BYTES, log ? log->text : "");
}

const Source *link_object(Arena *arena, const LinkOptions *options, Diagnostics *diagnostics) {
    LinkPaths files;
    if (!create_temporary_directory(arena, &files, diagnostics))
        return nullptr;
    bool linked = file_write(files.shell, ENTRY_POINTS_SOURCE, sizeof ENTRY_POINTS_SOURCE,
                             OUTPUT_UNSYNCED, diagnostics) &&
                  file_write(files.code, options->code.text, options->code.length, OUTPUT_UNSYNCED,
                             diagnostics) &&
                  run_compiler(arena, options, &files, diagnostics);
    const Source *library =
        linked ? file_read(arena, files.library, SIZE_MAX / 2, (Span){0}, diagnostics) : nullptr;
    remove_temporary_directory(&files);
    return library;
}
