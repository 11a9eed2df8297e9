// The fixture of the IR tests: a graph with three coordinates, or a compiled text.
#pragma once

#include "ir/interpret.h"
#include "ir/problem.h"
#include "sema/compile.h"
#include "tests/testing.h"

typedef struct {
    Arena arena;
    Diagnostics diagnostics;
    Graph *graph;
    const Expr *x, *y, *z;
} IrFixture;

// For cmocka: each test gets a fresh Workbench as its state.
int ir_fixture_setup(void **state);
int ir_fixture_teardown(void **state);
#define IR_TEST(test) cmocka_unit_test_setup_teardown(test, ir_fixture_setup, ir_fixture_teardown)

// Compiles a text that may `use` the standard library. Returns nullptr after errors. Discards
// earlier messages.
Problem *try_compile(IrFixture *fixture, const char *text);

// The same, but errors fail the test.
Problem *compile_or_fail(IrFixture *fixture, const char *text);

Tensor parse_or_fail(IrFixture *fixture, Problem *problem, const char *text);

// Fails unless some message contains `fragment`. With nullptr, fails if there is any message.
void assert_reported(const IrFixture *fixture, const char *fragment);

double value_at(const Expr *expr, double x, double y, double z);
