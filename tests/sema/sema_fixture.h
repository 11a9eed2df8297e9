// Problems compiled from text, and their values. Field k is exp((k + 1) a + (k + 2) b + ...) of its
// arguments a, b, ..., and the point is (0.3, 0.5, 0.7, 0.9, ...) with the normal (0.6, 0.8).
#pragma once

#include "ir/problem.h"
#include "sema/compile.h"
#include "tests/testing.h"

#define LINE "domain x in [0, 1]\nfield u, v\n"
#define PLANE "domain x in [0, 1], y in [0, 1]\nfield u, v\n"
#define EVOLVING "domain x in [0, 1]\ntime t in [0, 1]\nfield u, v\n"

typedef struct {
    Arena arena;
    Diagnostics diagnostics;
    bool must_be_complete;    // it must have coordinates, a field and a term
    const char *overrides[4]; // for `--set`
    Problem *problem;         // Returns nullptr after errors
} SemaFixture;

// For cmocka: each test gets a fresh Compiled as its state.
int sema_fixture_setup(void **state);
int sema_fixture_teardown(void **state);
#define SEMA_TEST(test)                                                                            \
    cmocka_unit_test_setup_teardown(test, sema_fixture_setup, sema_fixture_teardown)

// Replaces the last problem and its messages.
Problem *compile_text(SemaFixture *fixture, const char *text);

// The same, but errors fail the test.
const ProblemInfo *compile_valid(SemaFixture *fixture, const char *text);

// No items after errors.
Tensor expression_in(SemaFixture *fixture, const char *text);
double value_of(const SemaFixture *fixture, const Expr *expr);

bool has_message(const SemaFixture *fixture, Severity severity, const char *fragment);

typedef struct {
    const char *text, *fragment;
} ErrorCase;

// Each text must give exactly one error, which contains `fragment`.
void assert_error_cases(SemaFixture *fixture, const ErrorCase *error_cases, size_t count);
