// Runs the built command in the test's temporary directory.
#pragma once

#include "tests/api/scratch.h"

#include <sys/resource.h>
#include <sys/types.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, nullptr})

typedef struct {
    const char *const *arguments;
    const char *input;      // for standard input, or NULL
    const char *terminal;   // the path of a terminal for all three streams, or NULL
    const char *launcher;   // the path of mpirun, or NULL
    const char *rank_count; // for the launcher; NULL for two
    rlim_t max_file_size;   // in bytes; 0 for no limit
} ProcessOptions;

typedef struct {
    int status; // or minus the signal that ended it
    const char *out, *err;
} ProcessResult;

pid_t start_process(ProcessOptions options);
ProcessResult wait_for_process(pid_t process);

// Runs it to its end, and fails the test unless it exits with this status.
ProcessResult expect_exit(int status, ProcessOptions options);

#define pdec_exits(status, ...)                                                                    \
    expect_exit(status, (ProcessOptions){.arguments = ARGUMENTS(__VA_ARGS__)})

// A number in the JSON text, at its top or in one of its objects.
double get_json_number(const char *text, const char *object, const char *key);

void wait_for_file(const char *path);
