// Entry points of the REPL's session.
#include "session/session.h"

#include "api/call.h"

pdec_session *pdec_session_new(void) {
    ApiCall call = call_begin(nullptr);
    Session *session = session_create(&call.diagnostics);
    call_end(&call, true);
    return session;
}

void pdec_session_free(pdec_session *session) {
    session_free(session);
}

bool pdec_text_is_complete(const char *text) {
    return session_is_text_complete(text);
}

bool pdec_session_enter(pdec_session *session, const char *text, FILE *stream,
                        pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, session_enter(session, text, stream, &call.arena, &call.diagnostics));
}

bool pdec_session_drop(pdec_session *session, const char *name, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, session_drop(session, name, &call.arena, &call.diagnostics));
}

bool pdec_session_load(pdec_session *session, const char *path, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, session_load(session, path, &call.arena, &call.diagnostics));
}

bool pdec_session_save(pdec_session *session, const char *path, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, session_save(session, path, &call.arena, &call.diagnostics));
}

void pdec_session_list(const pdec_session *session, FILE *stream) {
    ApiCall call = call_begin(nullptr);
    session_list(session, stream, &call.arena);
    call_end(&call, true);
}

const char *pdec_session_name(const pdec_session *session, int index) {
    return session_get_name(session, index);
}

pdec_model *pdec_session_model(pdec_session *session, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    Model *model = session_get_model(session, &call.diagnostics);
    call_end(&call, model);
    return model;
}
