// The context of a public function: scratch memory, diagnostics, the C numeric locale, and the
// default floating-point environment. Kernels evaluate both branches of an `if` and padded lanes,
// so they must not run with the host's traps enabled.
#pragma once

#include "include/pdec.h"
#include "support/diagnostics.h"

#include <fenv.h>
#include <locale.h>

typedef struct {
    Arena arena;
    Diagnostics diagnostics;
    pdec_messages *messages; // or nullptr
    locale_t host_locale, library_locale;
    fenv_t host_float_environment;
} ApiCall;

ApiCall call_begin(pdec_messages *messages);

// Appends the diagnostics to the messages, restores the host's state, and returns `result`.
bool call_end(ApiCall *call, bool result);

// These two surround a callback into the host.
void call_leave_library(const ApiCall *call);
void call_enter_library(ApiCall *call);

// The length of a null-terminated list, which may itself be nullptr.
int count_strings(const char *const *list);
