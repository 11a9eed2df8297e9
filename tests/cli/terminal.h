// The master side of a pseudo-terminal.
#pragma once

typedef struct {
    int master;
    const char *path; // for the program to open
    const char *unread;
} Terminal;

Terminal terminal_open(void);

// Reads until `text` appears, and discards the output up to its end.
void terminal_expect(Terminal *terminal, const char *text);

void terminal_send(const Terminal *terminal, const char *keys);
