#include "api/call.h"

#include "api/messages.h"

#include <stdlib.h>

const char *pdec_version(void) {
    return PDEC_VERSION;
}

void call_enter_library(ApiCall *call) {
    call->host_locale = uselocale(call->library_locale);
    fegetenv(&call->host_float_environment);
    fesetenv(FE_DFL_ENV);
}

void call_leave_library(const ApiCall *call) {
    fesetenv(&call->host_float_environment);
    uselocale(call->host_locale);
}

ApiCall call_begin(pdec_messages *messages) {
    locale_t copy = duplocale(uselocale((locale_t)0));
    ApiCall call = {.messages = messages,
                    .library_locale = copy ? newlocale(LC_NUMERIC_MASK, "C", copy) : copy};
    if (!call.library_locale)
        abort();
    call_enter_library(&call);
    return call;
}

bool call_end(ApiCall *call, bool result) {
    for (int i = 0; call->messages && i < call->diagnostics.count; i++)
        diagnostics_copy(&call->messages->diagnostics, &call->diagnostics.items[i]);
    diagnostics_free(&call->diagnostics);
    arena_free(&call->arena);
    call_leave_library(call);
    freelocale(call->library_locale);
    return result;
}

int count_strings(const char *const *list) {
    int count = 0;
    while (list && list[count])
        count++;
    return count;
}
