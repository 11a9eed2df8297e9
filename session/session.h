// The state of a REPL. A session is its source text: each change edits a copy and compiles it, so a
// change that fails leaves the session as it was. include/pdec.h documents the operations.
//
// `arena` is scratch memory. A function that returns false or nullptr has reported an error.
#pragma once

#include "model/model.h"

typedef struct pdec_session Session;

Session *session_create(Diagnostics *diagnostics);
void session_free(Session *session);

bool session_is_text_complete(const char *text);
bool session_enter(Session *session, const char *text, FILE *stream, Arena *arena,
                   Diagnostics *diagnostics);
bool session_drop(Session *session, const char *name, Arena *arena, Diagnostics *diagnostics);
bool session_load(Session *session, const char *path, Arena *arena, Diagnostics *diagnostics);
bool session_save(const Session *session, const char *path, Arena *arena, Diagnostics *diagnostics);
void session_list(const Session *session, FILE *stream, Arena *arena);
const char *session_get_name(const Session *session, int index);
Model *session_get_model(Session *session, Diagnostics *diagnostics);
