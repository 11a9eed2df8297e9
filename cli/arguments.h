// The command line.
#pragma once

#include <stdio.h>

typedef enum {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_NOT_CONVERGED,
} ExitStatus;

typedef enum {
    COMMAND_RUN,
    COMMAND_CHECK,
    COMMAND_EVAL,
    COMMAND_PLOT,
    COMMAND_COMPILE,
    COMMAND_REPL,
    COMMAND_HELP,
    COMMAND_VERSION,
} Command;

typedef struct {
    char *name;
    double *values;
    int count;
} SweepArgument;

// Strings are NULL, and numbers 0, unless they were given.
typedef struct {
    Command command;
    const char *input, *output;
    const char **overrides, **expressions; // each ends with NULL
    const char *points, *emit, *cpu, *initial_model;
    SweepArgument sweep;
    int mode; // 0 if it is not given
    int threads, grid;
    double checkpoint_seconds;
    bool resume, json, train;
} Arguments;

// False after printing what is wrong. Either way the arguments must be freed.
bool arguments_parse(Arguments *arguments, int count, char **argv);
void arguments_free(Arguments *arguments);

void print_help(FILE *stream);
