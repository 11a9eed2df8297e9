// A problem compiled from text, with random weights and points, for tests of its kernels.
#pragma once

#include "backend/cpu/jit.h"
#include "runtime/objective/objective.h"
#include "tests/testing.h"

typedef struct KernelFixture {
    const char *text;
    KernelRequest request;
    const char *cpu;
    size_t point_count; // for each term
    uint64_t seed;
    void (*check)(struct KernelFixture *fixture);

    Arena arena;
    Problem *problem;
    Objective *objective;
} KernelFixture;

// Calls `check`. False if this machine cannot run code for `cpu`.
bool kernel_fixture_run(KernelFixture *fixture);

// Without tables or modules. Fails the test on an error.
Problem *compile_problem_text(Arena *arena, const char *text);

// A smooth expression in x, y and derivatives of u and v up to that order.
char *make_random_residual(Arena *arena, Random *random, int order, int size);

Architecture make_random_architecture(Random *random, int max_width);
