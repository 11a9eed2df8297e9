// Any bytes give either an error, or a model that can be summarised, saved again and evaluated.
#include "include/pdec.h"
#include "io/safetensors.h"
#include "model/store/model_file.h"
#include "support/text.h"
#include "tests/fuzz/harness.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static Model *load(const Source *bytes) {
    Diagnostics diagnostics = {0};
    Model *model = model_parse(bytes, &diagnostics);
    if ((model != nullptr) != (diagnostics.error_count == 0))
        abort();
    diagnostics_free(&diagnostics);
    return model;
}

static Source written(Arena *arena, Text *text) {
    const char *bytes = text_close(text, arena);
    return (Source){"written", bytes, text->length};
}

// Sets the header's length to that of its JSON and padding, so that edits inside it get further.
static void mend_length(char *bytes, size_t length) {
    uint64_t size = 0;
    json_error_t end;
    json_t *header = length > sizeof size ? json_loadb(bytes + sizeof size, length - sizeof size,
                                                       JSON_DISABLE_EOF_CHECK, &end)
                                          : nullptr;
    if (!header)
        return;
    json_decref(header);
    size = (size_t)end.position + strspn(bytes + sizeof size + end.position, " ");
    memcpy(bytes, &size, sizeof size);
}

static void use(Arena *arena, const Model *model) {
    Diagnostics diagnostics = {0};
    Text text;
    pdec_print_summary(model, text_open(&text));
    text_close(&text, arena);
    if (!model_write(model, text_open(&text), &diagnostics))
        abort();
    Source again = written(arena, &text);
    Model *copy = load(&again);
    if (!copy)
        abort();
    pdec_model_free(copy);
}

static void evaluate(Model *model) {
    const Domain *domain = &model->problem->info.domain;
    double point[MAX_AXES];
    for (int i = 0; i < domain->axis_count; i++)
        point[i] = domain->axes[i].high;
    double value = 0;
    if (pdec_field(model, 0))
        pdec_evaluate(model, pdec_field(model, 0), 1, point, &value, nullptr);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    Arena arena = {0};
    Diagnostics diagnostics = {0};
    Source source = fuzzed_source(&arena, bytes, length);
    mend_length((char *)source.text, length);
    const Safetensors *contents = safetensors_parse(&arena, &source, &diagnostics);
    if (contents) {
        // Writing it again gives it a right checksum.
        Text text;
        safetensors_write(text_open(&text), contents, &diagnostics);
        source = written(&arena, &text);
    }
    Model *model = load(&source);
    if (model)
        use(&arena, model);
    // Compiling a kernel costs as much as many loads, so only some inputs pay for it.
    enum { EVALUATED_ONE_IN = 16 };
    if (model && crc32_z(0, bytes, length) % EVALUATED_ONE_IN == 0)
        evaluate(model);
    pdec_model_free(model);
    diagnostics_free(&diagnostics);
    arena_free(&arena);
    return 0;
}
