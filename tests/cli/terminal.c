#include "tests/cli/terminal.h"

#include "tests/api/scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

Terminal terminal_open(void) {
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    char *path = ARENA_ARRAY(scratch_arena(), char, PATH_MAX);
    assert_int_equal(grantpt(master) | unlockpt(master) | ptsname_r(master, path, PATH_MAX), 0);
    return (Terminal){master, path, ""};
}

void terminal_expect(Terminal *terminal, const char *text) {
    while (!strstr(terminal->unread, text)) {
        char chunk[4096];
        ssize_t length = read(terminal->master, chunk, sizeof chunk);
        if (length <= 0)
            fail_msg("no '%s' in:\n%.900s", text, terminal->unread);
        terminal->unread =
            arena_format(scratch_arena(), "%s%.*s", terminal->unread, (int)length, chunk);
    }
    terminal->unread = strstr(terminal->unread, text) + strlen(text);
}

void terminal_send(const Terminal *terminal, const char *keys) {
    assert_int_equal(write(terminal->master, keys, strlen(keys)), strlen(keys));
}
