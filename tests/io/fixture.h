// The fixture of the io tests: an arena, diagnostics, and a stream that captures output.
#pragma once

#include "support/diagnostics.h"
#include "support/text.h"
#include "tests/testing.h"

#include <string.h>

typedef struct {
    Arena arena;
    Diagnostics diagnostics;
    Text text;
} IoFixture;

int io_fixture_setup(void **state);
int io_fixture_teardown(void **state);

#define io_test(name) cmocka_unit_test_setup_teardown(name, io_fixture_setup, io_fixture_teardown)

// Write to the stream, and then take the bytes.
FILE *begin_capture(IoFixture *fixture);
Source end_capture(IoFixture *fixture);

// The messages so far, as they are printed. It clears them.
const char *take_messages(IoFixture *fixture);
