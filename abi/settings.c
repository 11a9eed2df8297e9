#include "abi/settings.h"

#include "support/text.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

// NOLINTBEGIN(bugprone-macro-parentheses): a member's name cannot be put in brackets
#define KEY(block_, name_)                                                                         \
    .block = #block_, .name = #name_, .offset = offsetof(Settings, block_.name_)
// NOLINTEND(bugprone-macro-parentheses)
#define ENUM(block, name, ...)                                                                     \
    {KEY(block, name), .type = SETTING_ENUM, .words = (const char *const[]){__VA_ARGS__, nullptr}},
#define INTEGER(block, name, min, max)                                                             \
    {KEY(block, name), .type = SETTING_INTEGER, .low = (min), .high = (max)},
#define REAL(block, name, min, max)                                                                \
    {KEY(block, name), .type = SETTING_REAL, .low = (min), .high = (max)},
#define POSITIVE(block, name, max)                                                                 \
    {KEY(block, name), .type = SETTING_REAL, .above_low = true, .high = (max)},
#define WEIGHTS(block_, name_) {.block = #block_, .name = #name_, .type = SETTING_WEIGHTS},

static const SettingKey keys[] = {SETTING_KEYS(ENUM, INTEGER, REAL, POSITIVE, WEIGHTS)};

static const char *const blocks[] = {"network", "loss",  "sample",      "solve",
                                     "adam",    "lbfgs", "gauss_newton"};

const SettingKey *settings_list_keys(size_t *count) {
    *count = COUNT_OF(keys);
    return keys;
}

// The stage's `present`, or NULL for another block.
static bool *find_stage_flag(Settings *settings, const char *block) {
    if (strcmp(block, "adam") == 0)
        return &settings->adam.present;
    if (strcmp(block, "lbfgs") == 0)
        return &settings->lbfgs.present;
    return strcmp(block, "gauss_newton") == 0 ? &settings->gauss_newton.present : nullptr;
}

bool settings_is_stage(const char *block) {
    return find_stage_flag(&(Settings){0}, block) != nullptr;
}

static bool stage_is_present(Settings settings, const char *block) {
    const bool *present = find_stage_flag(&settings, block);
    return present && *present;
}

static void mark_present(Settings *settings, const char *block) {
    bool *present = find_stage_flag(settings, block);
    if (present)
        *present = true;
}

// "did you mean `a`?", or else "expected a, b or c".
static const char *format_suggestion(Arena *arena, const char *misspelled, const char *const *names,
                                     size_t count) {
    const char *closest = find_closest_name(misspelled, names, count);
    if (closest)
        return arena_format(arena, "did you mean `%s`?", closest);
    const char *list = arena_format(arena, "expected %s", names[0]);
    for (size_t i = 1; i < count; i++)
        list = arena_format(arena, "%s%s%s", list, i + 1 < count ? ", " : " or ", names[i]);
    return list;
}

static bool check_block(const char *block, Span span, Diagnostics *diagnostics) {
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (strcmp(block, blocks[i]) == 0)
            return true;
    Arena scratch = {0};
    report_error(diagnostics, span, "unknown block `%s`; %s", block,
                 format_suggestion(&scratch, block, blocks, COUNT_OF(blocks)));
    arena_free(&scratch);
    return false;
}

bool settings_open_block(Settings *settings, const char *block, Span span,
                         Diagnostics *diagnostics) {
    mark_present(settings, block);
    return check_block(block, span, diagnostics);
}

const SettingKey *settings_find_key(const char *block, const char *name, Span span,
                                    Diagnostics *diagnostics) {
    if (!check_block(block, span, diagnostics))
        return nullptr;
    const char *names[COUNT_OF(keys)] = {0}, *other_block = nullptr;
    size_t count = 0;
    for (const SettingKey *key = keys; key < keys + COUNT_OF(keys); key++) {
        bool same_block = strcmp(key->block, block) == 0, same_name = strcmp(key->name, name) == 0;
        if (same_block && same_name)
            return key;
        if (same_block)
            names[count++] = key->name;
        else if (same_name && !other_block)
            other_block = key->block;
    }
    Arena scratch = {0};
    report_error(diagnostics, span, "unknown key `%s` in `%s`; %s", name, block,
                 other_block
                     ? arena_format(&scratch, "it belongs in `%s%s`",
                                    settings_is_stage(other_block) ? "train " : "", other_block)
                     : format_suggestion(&scratch, name, names, count));
    arena_free(&scratch);
    return nullptr;
}

static void store_value(Settings *settings, const SettingKey *key, double value) {
    char *member = (char *)settings + key->offset;
    if (key->type == SETTING_REAL)
        *(RealSetting *)member = (RealSetting){value, true};
    else
        *(IntSetting *)member = (IntSetting){(int)value, true};
    mark_present(settings, key->block);
}

bool settings_get(const Settings *settings, const SettingKey *key, double *value) {
    const char *member = (const char *)settings + key->offset;
    if (key->type == SETTING_WEIGHTS)
        return false;
    if (key->type == SETTING_REAL) {
        *value = ((const RealSetting *)member)->value;
        return ((const RealSetting *)member)->given;
    }
    *value = ((const IntSetting *)member)->value;
    return ((const IntSetting *)member)->given;
}

bool settings_set_enum(Settings *settings, const SettingKey *key, const char *word, Span span,
                       Diagnostics *diagnostics) {
    if (key->type != SETTING_ENUM)
        return report_error(diagnostics, span, "%s.%s needs a number, not `%s`", key->block,
                            key->name, word);
    size_t count = 0;
    for (; key->words[count]; count++)
        if (strcmp(key->words[count], word) == 0) {
            store_value(settings, key, (double)count);
            return true;
        }
    Arena scratch = {0};
    report_error(diagnostics, span, "%s.%s cannot be `%s`; %s", key->block, key->name, word,
                 format_suggestion(&scratch, word, key->words, count));
    arena_free(&scratch);
    return false;
}

bool settings_set_number(Settings *settings, const SettingKey *key, double number, Span span,
                         Diagnostics *diagnostics) {
    NumberText given = number_text(number);
    if (key->type == SETTING_ENUM)
        return settings_set_enum(settings, key, given.text, span, diagnostics);
    if (!isfinite(number) || (key->type == SETTING_INTEGER && number != floor(number)))
        return report_error(diagnostics, span, "%s.%s must be %s, not %s", key->block, key->name,
                            isfinite(number) ? "an integer" : "a finite number", given.text);
    if (number < key->low || (key->above_low && number == key->low))
        return report_error(diagnostics, span, "%s.%s must be %s %g, not %s", key->block, key->name,
                            key->above_low ? "above" : "at least", key->low, given.text);
    if (number > key->high)
        return report_error(diagnostics, span, "%s.%s is %s, past the limit of %.0f", key->block,
                            key->name, given.text, key->high);
    store_value(settings, key, number);
    return true;
}

void settings_override(Settings *settings, const Settings *overrides) {
    for (const SettingKey *key = keys; key < keys + COUNT_OF(keys); key++) {
        double value = 0;
        if (settings_get(overrides, key, &value))
            store_value(settings, key, value);
        if (stage_is_present(*overrides, key->block))
            mark_present(settings, key->block);
    }
}

static const char *format_block_entries(Arena *arena, const Settings *settings, const char *block) {
    const char *entries = "";
    for (const SettingKey *key = keys; key < keys + COUNT_OF(keys); key++) {
        double value = 0;
        if (strcmp(key->block, block) != 0 || !settings_get(settings, key, &value))
            continue;
        NumberText number = number_text(value);
        entries = arena_format(arena, "%s%s %s = %s", entries, *entries ? ";" : "", key->name,
                               key->words ? key->words[(int)value] : number.text);
    }
    return entries;
}

char *settings_to_text(Arena *arena, const Settings *settings) {
    Text text;
    FILE *stream = text_open(&text);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        const char *entries = format_block_entries(arena, settings, blocks[i]);
        bool stage = settings_is_stage(blocks[i]);
        if (stage ? stage_is_present(*settings, blocks[i]) : *entries != 0)
            fprintf(stream, "%s%s {%s%s}\n", stage ? "train " : "", blocks[i], entries,
                    *entries ? " " : "");
    }
    return text_close(&text, arena);
}

static const char *get_enum_name(size_t offset, unsigned index) {
    const SettingKey *key = keys;
    while (key->offset != offset)
        key++;
    return key->words[index];
}

const char *network_kind_name(NetworkKind kind) {
    return get_enum_name(offsetof(Settings, network.kind), kind);
}

const char *activation_name(Activation activation) {
    return get_enum_name(offsetof(Settings, network.activation), activation);
}

const char *norm_name(Norm norm) {
    return get_enum_name(offsetof(Settings, loss.norm), norm);
}

const char *weighting_name(Weighting weighting) {
    return get_enum_name(offsetof(Settings, loss.weighting), weighting);
}

const char *sample_method_name(SampleMethod method) {
    return get_enum_name(offsetof(Settings, sample.method), method);
}

const char *precision_name(Precision precision) {
    return get_enum_name(offsetof(Settings, solve.precision), precision);
}

const char *scaling_name(Scaling scaling) {
    return get_enum_name(offsetof(Settings, solve.scaling), scaling);
}
