#include "io/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char *temporary_directory_create(Arena *arena, Diagnostics *diagnostics) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char absolute[PATH_MAX];
    const char *directory = realpath(parent, absolute)
                                ? mkdtemp(arena_format(arena, "%s/pdec-XXXXXX", absolute))
                                : nullptr;
    if (!directory)
        report_error(diagnostics, (Span){0}, "cannot make a temporary directory in %s: %s", parent,
                     strerror(errno));
    return directory;
}

int process_run(const char *const *arguments, const char *log, int *status) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    int error =
        posix_spawnp(&child, arguments[0], &actions, nullptr, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    // A program that ignores SIGCHLD gets no status. A failure then shows as a missing file.
    while (error == 0 && waitpid(child, status, 0) < 0 && errno == EINTR)
        continue;
    return error;
}
