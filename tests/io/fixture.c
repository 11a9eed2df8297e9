#include "tests/io/fixture.h"

#include <stdlib.h>

int io_fixture_setup(void **state) {
    *state = calloc(1, sizeof(IoFixture));
    return *state ? 0 : -1;
}

int io_fixture_teardown(void **state) {
    IoFixture *fixture = *state;
    diagnostics_free(&fixture->diagnostics);
    arena_free(&fixture->arena);
    free(fixture);
    return 0;
}

FILE *begin_capture(IoFixture *fixture) {
    return text_open(&fixture->text);
}

Source end_capture(IoFixture *fixture) {
    const char *bytes = text_close(&fixture->text, &fixture->arena);
    return (Source){"written", bytes, fixture->text.length};
}

const char *take_messages(IoFixture *fixture) {
    diagnostics_print(&fixture->diagnostics, begin_capture(fixture));
    diagnostics_free(&fixture->diagnostics);
    return end_capture(fixture).text;
}
