#include "model/store/output_manifest.h"

#include "io/file.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { MAX_MANIFEST_BYTES = 1 << 20, CHUNK_BYTES = 1 << 16 };

#define MANIFEST_NAME "written"
#define LOCK_NAME "lock"

static bool create_directories(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool made = mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!made)
            return false;
    }
    return true;
}

// Removes the staged files of a failed or killed run.
static void clear_staging(const OutputManifest *manifest) {
    DIR *directory = opendir(manifest->staging);
    if (!directory)
        return;
    Arena arena = {0};
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strcmp(entry->d_name, MANIFEST_NAME) != 0 && strcmp(entry->d_name, LOCK_NAME) != 0)
            unlink(arena_format(&arena, "%s%s", manifest->staging, entry->d_name));
    arena_free(&arena);
    closedir(directory);
}

// The staging directory will be emptied, so it must not be a symlink, and must be empty or have a
// lock file.
static bool is_staging_managed(const char *path, const char *lock) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    return S_ISDIR(status.st_mode) && (access(lock, F_OK) == 0 || rmdir(path) == 0);
}

bool manifest_open(OutputManifest *manifest, const char *directory, Diagnostics *diagnostics) {
    *manifest = (OutputManifest){.lock = -1};
    Arena *arena = &manifest->arena;
    manifest->directory = arena_format(arena, "%s%s", *directory ? directory : ".",
                                       path_ends_with(directory, "/") ? "" : "/");
    char *staging = arena_format(arena, "%s.pdec/", manifest->directory);
    const char *lock = arena_format(arena, "%s" LOCK_NAME, staging);
    manifest->staging = staging;
    if (!is_staging_managed(arena_copy_string(arena, staging, strlen(staging) - 1), lock))
        return report_error(diagnostics, (Span){0},
                            "%s.pdec was not made by pdec; move it, or choose another directory",
                            manifest->directory);
    int descriptor = create_directories(staging) && access(manifest->directory, W_OK) == 0
                         ? open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                         : -1;
    if (descriptor < 0)
        return report_error(diagnostics, (Span){0}, "cannot write into the directory %s: %s",
                            directory, strerror(errno));
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(descriptor);
        return report_error(
            diagnostics, (Span){0},
            "another run is writing into %s; wait for it, or choose another directory", directory);
    }
    manifest->lock = descriptor;
    clear_staging(manifest);
    return true;
}

void manifest_close(OutputManifest *manifest) {
    if (manifest->lock >= 0) {
        clear_staging(manifest);
        close(manifest->lock);
    }
    arena_free(&manifest->arena);
}

// The manifest entry "CRC SIZE NAME" of `path`. Returns nullptr unless it is a readable regular
// file.
static const char *format_entry(Arena *arena, const char *path, const char *name) {
    struct stat status;
    FILE *stream =
        lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : nullptr;
    if (!stream)
        return nullptr;
    unsigned char chunk[CHUNK_BYTES];
    uLong checksum = 0;
    while (!feof(stream) && !ferror(stream))
        checksum = crc32_z(checksum, chunk, fread(chunk, 1, sizeof chunk, stream));
    fclose(stream);
    return arena_format(arena, "%08lx %lld %s\n", checksum, (long long)status.st_size, name);
}

static const char *read_manifest(const OutputManifest *manifest, Arena *arena) {
    Diagnostics discarded = {0};
    const Source *list =
        file_read(arena, arena_format(arena, "%s" MANIFEST_NAME, manifest->staging),
                  MAX_MANIFEST_BYTES, (Span){0}, &discarded);
    diagnostics_free(&discarded);
    return list ? list->text : "";
}

// The entry of the directory's file `name`, if the manifest has it.
static const char *find_entry(const OutputManifest *manifest, Arena *arena, const char *list,
                              const char *name) {
    const char *line =
        format_entry(arena, arena_format(arena, "%s%s", manifest->directory, name), name);
    return line && strstr(list, line) ? line : nullptr;
}

static bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

FileOwnership manifest_get_ownership(const OutputManifest *manifest, const char *name) {
    Arena arena = {0};
    FileOwnership ownership = FILE_ABSENT;
    if (exists(arena_format(&arena, "%s%s", manifest->directory, name)))
        ownership = find_entry(manifest, &arena, read_manifest(manifest, &arena), name)
                        ? FILE_MANAGED
                        : FILE_UNMANAGED;
    arena_free(&arena);
    return ownership;
}

bool manifest_check_free_space(const OutputManifest *manifest, size_t bytes,
                               Diagnostics *diagnostics) {
    Arena arena = {0};
    const char *path = arena_format(&arena, "%sroom", manifest->staging);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int error = descriptor < 0 ? errno : posix_fallocate(descriptor, 0, (off_t)bytes);
    if (descriptor >= 0) {
        close(descriptor);
        unlink(path);
    }
    arena_free(&arena);
    return error == 0 ||
           report_error(diagnostics, (Span){0}, "cannot write the %.2g MB of a run into %s: %s",
                        (double)bytes / 1e6, manifest->directory, strerror(error));
}

// Adds the staged files and keeps the installed ones, so that the manifest is valid at every point
// of the commit.
static bool extend_manifest(const OutputManifest *manifest, Arena *arena, const char *const *names,
                            int count, Diagnostics *diagnostics) {
    const char *list = read_manifest(manifest, arena);
    Text text;
    FILE *stream = text_open(&text);
    for (const char *line = list, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *space = memrchr(line, ' ', (size_t)(end - line));
        const char *name =
            space ? arena_copy_string(arena, space + 1, (size_t)(end - space - 1)) : "";
        const char *current = find_entry(manifest, arena, line, name);
        if (current && strstr(list, current) == line)
            fputs(current, stream);
    }
    for (int i = 0; i < count; i++) {
        const char *line =
            format_entry(arena, arena_format(arena, "%s%s", manifest->staging, names[i]), names[i]);
        fputs(line ? line : "", stream);
    }
    const char *extended = text_close(&text, arena);
    return file_write(arena_format(arena, "%s" MANIFEST_NAME, manifest->staging), extended,
                      strlen(extended), OUTPUT_SYNCED, diagnostics);
}

static const char *find_unused_path(const OutputManifest *manifest, Arena *arena,
                                    const char *name) {
    for (int number = 1;; number++) {
        const char *path = arena_format(arena, "%snew%d-%s", manifest->directory, number, name);
        if (!exists(path))
            return path;
    }
}

// Returns the path, or nullptr after reporting an error.
static const char *install_file(const OutputManifest *manifest, Arena *arena, const char *name,
                                Diagnostics *diagnostics) {
    const char *staged = arena_format(arena, "%s%s", manifest->staging, name);
    const char *path = arena_format(arena, "%s%s", manifest->directory, name);
    FileOwnership ownership = manifest_get_ownership(manifest, name);
    if (!exists(staged)) {
        if (ownership == FILE_MANAGED)
            unlink(path);
        return path;
    }
    if (ownership == FILE_UNMANAGED) {
        const char *taken = path;
        path = find_unused_path(manifest, arena, name);
        report_warning(diagnostics, (Span){0}, "%s was not written by pdec, so this run's is %s",
                       taken, path);
    }
    if (rename(staged, path) == 0)
        return path;
    report_error(diagnostics, (Span){0}, "cannot write %s: %s", path, strerror(errno));
    return nullptr;
}

// Returns 0 or an errno. A file system that cannot synchronise is no error, nor is a missing file.
static int sync_path(const char *path, bool wait) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    int failed =
        wait ? fsync(descriptor) : sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    int error = wait && failed && errno != EINVAL ? errno : 0;
    close(descriptor);
    return error;
}

// The data must be on disk before the manifest that holds their checksums. The first pass starts
// all the writes, so that they overlap.
static bool sync_staged_files(const OutputManifest *manifest, Arena *arena,
                              const char *const *names, int count, Diagnostics *diagnostics) {
    for (int i = 0; i < 2 * count; i++) {
        const char *name = names[i % count];
        int error = sync_path(arena_format(arena, "%s%s", manifest->staging, name), i >= count);
        if (error)
            return report_error(diagnostics, (Span){0}, "cannot write %s%s: %s",
                                manifest->directory, name, strerror(error));
    }
    return true;
}

const char **manifest_commit(const OutputManifest *manifest, Arena *arena, const char *const *names,
                             int count, Diagnostics *diagnostics) {
    const char **paths = ARENA_ARRAY(arena, const char *, count);
    bool moved = sync_staged_files(manifest, arena, names, count, diagnostics) &&
                 extend_manifest(manifest, arena, names, count, diagnostics);
    for (int i = 0; moved && i < count; i++) {
        paths[i] = install_file(manifest, arena, names[i], diagnostics);
        moved = paths[i] != nullptr;
    }
    sync_path(manifest->directory, true);
    clear_staging(manifest);
    return moved ? paths : nullptr;
}
