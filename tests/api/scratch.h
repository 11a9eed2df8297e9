// A new working directory and an arena for each test.
#pragma once

#include "include/pdec.h"
#include "support/diagnostics.h"
#include "tests/testing.h"

#include <string.h>

int scratch_enter(void **state);
int scratch_leave(void **state);

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

Arena *scratch_arena(void);
pdec_messages *scratch_messages(void);

// The messages so far, as they are printed. It clears them.
const char *take_messages(void);

void write_text(const char *path, const char *text);
void write_bytes(const char *path, Source bytes);
Source read_bytes(const char *path);
bool file_exists(const char *path);
bool bytes_equal(Source a, Source b);

// u = sin(k x), which a few steps solve to several digits.
#define SINE_PROBLEM                                                                               \
    "param k = 1\n"                                                                                \
    "domain x in [0, 1]\n"                                                                         \
    "field u\n"                                                                                    \
    "exact u = sin(k*x)\n"                                                                         \
    "u_x = k*cos(k*x)\n"                                                                           \
    "left: u = 0 at x = 0\n"                                                                       \
    "network { kind = mlp; depth = 1; width = 6 }\n"                                               \
    "sample { pde = 32 }\n"

#define QUICK_STAGE "train gauss_newton { steps = 30 }\n"
