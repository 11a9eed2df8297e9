// Lines from a terminal, with editing, history and completion.
#pragma once

#include <pdec.h>

typedef struct Editor Editor;

// Gives the word at `index`, or NULL past the last.
typedef const char *CommandNames(int index);

// Completes the names of whichever session `*session` is at the time.
Editor *editor_open(pdec_session *const *session, CommandNames *commands);
void editor_close(Editor *editor);

// The next line, valid until the next call. NULL at the end of input, and after Ctrl-C.
const char *editor_read(Editor *editor, bool continued);
