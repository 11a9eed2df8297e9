// What print.c and print_problem.c share.
#pragma once

#include "ir/node_map.h"
#include "ir/print.h"

typedef struct {
    FILE *stream;
    long end; // the position where it stops
    const Problem *problem;
    const char *const *column_names; // of the term being printed, or nullptr
    NodeMap names;                   // shared nodes that were listed, with their numbers
    const Expr *over_set; // the innermost integral over a set, whose dummies are coordinates
} Printer;

// Writes at most about MAX_PRINTED_BYTES.
void print_within_limit(Printer *printer, Tensor tensor);
