#include "stdlib/stdlib.h"

#include <string.h>

#define MODULE(name, ...) static const char name##_text[] = {__VA_ARGS__};
#include "modules.inc"
#undef MODULE

static const Source sources[] = {
#define MODULE(name, ...) {"<" #name ">", name##_text, sizeof name##_text - 1},
#include "modules.inc"
#undef MODULE
};

static const char *const names[] = {
#define MODULE(name, ...) #name,
#include "modules.inc"
#undef MODULE
};

const Source *stdlib_module(const char *name) {
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return &sources[i];
    return nullptr;
}

const char *const *stdlib_names(size_t *count) {
    *count = COUNT_OF(names);
    return names;
}
