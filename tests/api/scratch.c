#include "tests/api/scratch.h"

#include "io/file.h"
#include "support/text.h"

#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

static Arena arena;
static pdec_messages *messages;

int scratch_enter(void **state) {
    const char *parent = getenv("TMPDIR");
    char *directory = arena_format(&arena, "%s/pdec-test-XXXXXX", parent ? parent : "/tmp");
    *state = directory;
    messages = pdec_messages_new();
    return mkdtemp(directory) ? chdir(directory) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int scratch_leave(void **state) {
    int failed = chdir("/") || nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    pdec_messages_free(messages);
    arena_free(&arena);
    return failed;
}

Arena *scratch_arena(void) {
    return &arena;
}

pdec_messages *scratch_messages(void) {
    return messages;
}

const char *take_messages(void) {
    Text text;
    pdec_messages_print(messages, text_open(&text));
    pdec_messages_clear(messages);
    return text_close(&text, &arena);
}

void write_bytes(const char *path, Source bytes) {
    Diagnostics diagnostics = {0};
    assert_true(file_write(path, bytes.text, bytes.length, OUTPUT_UNSYNCED, &diagnostics));
}

void write_text(const char *path, const char *text) {
    write_bytes(path, (Source){path, text, strlen(text)});
}

Source read_bytes(const char *path) {
    Diagnostics diagnostics = {0};
    const Source *bytes = file_read(&arena, path, INT32_MAX, (Span){0}, &diagnostics);
    if (bytes)
        return *bytes;
    fail_msg("cannot read %s", path);
    return (Source){path, "", 0};
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool bytes_equal(Source a, Source b) {
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}
