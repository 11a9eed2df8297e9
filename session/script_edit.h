// Adding statements to a script, and dropping them.
#pragma once

#include "ir/problem.h"
#include "sema/compile.h"
#include "session/script.h"

// Replaces the statement that `entry` redefines, or else appends it, and moves its dependencies
// before it. `current` is the problem before the edit.
void script_add(Script *script, ScriptEntry entry, const Problem *current);

// Removes a declared name, a block, or a statement such as "exact u" or "use fluids". Returns false
// if there is none.
bool script_drop(Script *script, const char *name);

// The last entry of a block with this key, and the item in it. Returns nullptr if there is none.
ScriptEntry *script_find_setting(const Script *script, const char *block, const char *key,
                                 int *item);

bool script_reads_files(const Script *script);

// Replaces each path by rewrite(arena, file, path).
void script_rewrite_paths(Script *script,
                          const char *(*rewrite)(Arena *arena, const char *file, const char *path),
                          const char *file);
