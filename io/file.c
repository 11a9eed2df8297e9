#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_TEMPORARY_NAMES = 1000 };

// Gives 0 or an errno, which is EFBIG past the limit.
static int read_all(Arena *arena, FILE *stream, size_t limit, Source *source) {
    struct stat status;
    if (fstat(fileno(stream), &status) != 0)
        return errno;
    // For a pipe, `limit` bytes are reserved; only the pages that are filled use memory.
    size_t capacity = S_ISREG(status.st_mode) ? (size_t)status.st_size : limit;
    if (capacity > limit)
        return EFBIG;
    char *text = ARENA_TRY_ARRAY(arena, char, capacity + 2);
    if (!text)
        return ENOMEM;
    source->text = text;
    source->length = fread(text, 1, capacity + 1, stream);
    if (ferror(stream))
        return errno;
    return source->length > limit ? EFBIG : 0;
}

const Source *file_read(Arena *arena, const char *path, size_t limit, Span span,
                        Diagnostics *diagnostics) {
    Source source = {.name = arena_copy_string(arena, path, strlen(path))};
    FILE *stream = fopen(path, "rbe");
    int error = stream ? read_all(arena, stream, limit, &source) : errno;
    if (stream)
        fclose(stream);
    if (error == EFBIG)
        report_error(diagnostics, span, "cannot read %s: it is larger than the limit of %.3g MB",
                     path, (double)limit / 1e6);
    else if (error)
        report_error(diagnostics, span, "cannot read %s: %s", path, strerror(error));
    return error ? nullptr : ARENA_COPY(arena, Source, &source, 1);
}

bool path_ends_with(const char *path, const char *suffix) {
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(path + length - suffix_length, suffix) == 0;
}

static bool report_write_error(const OutputFile *file, int error, Diagnostics *diagnostics) {
    return report_error(diagnostics, (Span){0}, "cannot write %s: %s", file->path, strerror(error));
}

// The length of the path up to and with its last slash.
static int get_directory_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static bool is_in_directory(const char *path, const char *directory) {
    return strncmp(path, directory, strlen(directory)) == 0 &&
           !strchr(path + strlen(directory), '/');
}

// Resolves symbolic links into file->target, which need not exist. Returns the descriptor if they
// lead to one, as /dev/stdout does; otherwise -1.
static int follow_links(OutputFile *file) {
    for (int links = 0; links < MAX_LINKS; links++) {
        int directory = get_directory_length(file->target);
        char link[PATH_MAX];
        ssize_t length = readlink(file->target, link, sizeof link - 1);
        if (length <= 0)
            break;
        if (is_in_directory(file->target, "/proc/self/fd/") ||
            is_in_directory(file->target, "/dev/fd/"))
            return (int)strtol(file->target + directory, nullptr, 10);
        file->target = arena_format(&file->arena, "%.*s%.*s", link[0] == '/' ? 0 : directory,
                                    file->target, (int)length, link);
    }
    return -1;
}

static int create_temporary(OutputFile *file) {
    for (int attempt = 0; attempt < MAX_TEMPORARY_NAMES; attempt++) {
        const char *name =
            arena_format(&file->arena, "%.*s.pdec-%d-%d.tmp", get_directory_length(file->target),
                         file->target, getpid(), attempt);
        int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0)
            file->temporary = name;
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

// A descriptor to write to, or -1 with errno set.
static int open_descriptor(OutputFile *file) {
    int inherited = follow_links(file);
    if (inherited >= 0)
        return fcntl(inherited, F_DUPFD_CLOEXEC, 0);
    struct stat existing;
    if (stat(file->target, &existing) != 0)
        return errno == ENOENT ? create_temporary(file) : -1;
    if (!S_ISREG(existing.st_mode))
        return open(file->target, O_WRONLY | O_CLOEXEC);
    if (access(file->target, W_OK) != 0)
        return -1;
    int descriptor = create_temporary(file);
    if (descriptor >= 0)
        fchmod(descriptor, existing.st_mode & 0777);
    return descriptor;
}

bool output_open(OutputFile *file, const char *path, Diagnostics *diagnostics) {
    *file = (OutputFile){.path = path, .target = path};
    int descriptor = open_descriptor(file);
    file->stream = descriptor >= 0 ? fdopen(descriptor, "wb") : nullptr;
    if (file->stream)
        return true;
    report_write_error(file, errno, diagnostics);
    if (descriptor >= 0)
        close(descriptor);
    output_discard(file);
    return false;
}

// Makes the rename durable. Errors are ignored, since some file systems do not support this.
static void sync_directory(OutputFile *file) {
    const char *directory =
        arena_format(&file->arena, "%.*s.", get_directory_length(file->target), file->target);
    int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

// Gives 0 or an errno.
static int close_and_rename(OutputFile *file, Durability durability) {
    bool synced = durability == OUTPUT_SYNCED && file->temporary;
    if (fflush(file->stream) != 0 || ferror(file->stream) ||
        (synced && fsync(fileno(file->stream)) != 0))
        return errno ? errno : EIO;
    int closed = fclose(file->stream);
    file->stream = nullptr;
    if (closed != 0 || (file->temporary && rename(file->temporary, file->target) != 0))
        return errno;
    file->temporary = nullptr;
    if (synced)
        sync_directory(file);
    return 0;
}

bool output_commit(OutputFile *file, Durability durability, Diagnostics *diagnostics) {
    int error = close_and_rename(file, durability);
    output_discard(file);
    return error == 0 || report_write_error(file, error, diagnostics);
}

void output_discard(OutputFile *file) {
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    arena_free(&file->arena);
    *file = (OutputFile){.path = file->path};
}

bool file_write(const char *path, const char *bytes, size_t length, Durability durability,
                Diagnostics *diagnostics) {
    OutputFile file;
    if (!output_open(&file, path, diagnostics))
        return false;
    fwrite(bytes, 1, length, file.stream);
    return output_commit(&file, durability, diagnostics);
}
