#include "backend/aot/constant_builder.h"

#include <string.h>

ConstantBuilder constant_builder_begin(Emitter *emitter, const void *items, size_t count,
                                       size_t size) {
    ConstantBuilder constant = {emitter, items, nullptr, count * size / sizeof(uint64_t)};
    constant.words = ARENA_ARRAY(emitter->arena, Value, constant.word_count);
    for (size_t i = 0; i < constant.word_count; i++) {
        uint64_t word = 0;
        memcpy(&word, constant.original + i * sizeof word, sizeof word);
        constant.words[i] = emit_index(emitter, word);
    }
    return constant;
}

void constant_builder_set_pointer(ConstantBuilder *constant, const void *member, Value target) {
    constant->words[(size_t)((const char *)member - constant->original) / sizeof(uint64_t)] =
        target ? target : emit_index(constant->emitter, 0);
}

Value constant_builder_finish(const ConstantBuilder *constant) {
    return emit_global_constant(constant->emitter, "image",
                                LLVMConstStructInContext(constant->emitter->context,
                                                         constant->words,
                                                         (unsigned)constant->word_count, false));
}

Value constant_from_array(Emitter *emitter, const void *items, size_t count, size_t size) {
    return items ? emit_global_bytes(emitter, "data", items, count * size) : nullptr;
}

Value constant_from_string(Emitter *emitter, const char *text) {
    return constant_from_array(emitter, text, strlen(text) + 1, 1);
}
