#include "api/messages.h"

#include "io/json.h"

#include <stdlib.h>

pdec_messages *pdec_messages_new(void) {
    pdec_messages *messages = calloc(1, sizeof *messages);
    if (!messages)
        abort();
    return messages;
}

void pdec_messages_clear(pdec_messages *messages) {
    diagnostics_free(&messages->diagnostics);
    messages->diagnostics = (Diagnostics){0};
}

void pdec_messages_free(pdec_messages *messages) {
    if (messages)
        pdec_messages_clear(messages);
    free(messages);
}

int pdec_messages_count(const pdec_messages *messages) {
    return messages->diagnostics.count;
}

pdec_message pdec_messages_get(const pdec_messages *messages, int index) {
    static const pdec_severity severities[] = {[SEVERITY_NOTE] = PDEC_NOTE,
                                               [SEVERITY_WARNING] = PDEC_WARNING,
                                               [SEVERITY_ERROR] = PDEC_ERROR};
    const Diagnostic *item = &messages->diagnostics.items[index];
    return (pdec_message){severities[item->severity], item->message, item->rendered, item->line,
                          item->column};
}

void pdec_messages_print(const pdec_messages *messages, FILE *stream) {
    diagnostics_print(&messages->diagnostics, stream);
}

static json_t *pack_message(const Diagnostic *item) {
    static const char *const severities[] = {
        [SEVERITY_NOTE] = "note", [SEVERITY_WARNING] = "warning", [SEVERITY_ERROR] = "error"};
    json_t *json =
        json_pack("{s:s, s:o, s:o}", "severity", severities[item->severity], "message",
                  json_from_text(item->message), "rendered", json_from_text(item->rendered));
    if (item->file)
        json_object_update_new(
            json, json_pack("{s:o, s:i, s:i, s:i, s:o}", "file", json_from_text(item->file), "line",
                            item->line, "column", item->column, "end_column", item->end_column,
                            "source_line", json_from_text(item->source_line)));
    return json;
}

void pdec_messages_print_json(const pdec_messages *messages, FILE *stream) {
    json_t *list = json_array();
    for (int i = 0; i < messages->diagnostics.count; i++)
        json_array_append_new(list, pack_message(&messages->diagnostics.items[i]));
    json_dumpf(list, stream, 0);
    json_decref(list);
}
