#include "io/csv/table_names.h"

#include "support/arena.h"

#include <string.h>

size_t get_length_without_unit(const char *heading) {
    size_t length = strlen(heading);
    if (length == 0 || !strchr(")]", heading[length - 1]))
        return length;
    size_t open = length;
    for (int depth = 0; open-- > 0;) {
        depth +=
            (strchr(")]", heading[open]) != nullptr) - (strchr("([", heading[open]) != nullptr);
        if (depth == 0)
            break;
    }
    if (open == 0 || open >= length)
        return length;
    const char *inner = heading + open + 1;
    bool index = strspn(inner, "0123456789") == length - open - 2;
    if (heading[open - 1] != ' ' && (index || strchr(inner, ',')))
        return length;
    while (open > 0 && heading[open - 1] == ' ')
        open--;
    return open;
}

const char *copy_heading_unit(Arena *arena, const char *heading) {
    const char *bracket = heading + get_length_without_unit(heading);
    bracket += strspn(bracket, " ");
    return *bracket ? arena_copy_string(arena, bracket + 1, strlen(bracket) - 2) : nullptr;
}

int find_duplicate_name(const char *const *names, int count, int column) {
    for (int other = 0; other < count; other++)
        if (other != column && strcmp(names[other], names[column]) == 0)
            return other;
    return -1;
}

static bool is_in_word_list(const char *text, size_t length, const char *words) {
    for (const char *word = words; *word; word += strcspn(word, " ") + 1)
        if (strcspn(word, " ") == length && memcmp(word, text, length) == 0)
            return true;
    return false;
}

static bool is_unit_word(const char *word, size_t length) {
    static const char *const prefixes[] = {"", "n", "u", "µ", "μ", "m", "c", "k", "M", "G"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t skipped = strlen(prefixes[i]);
        if (skipped < length && memcmp(word, prefixes[i], skipped) == 0 &&
            is_in_word_list(word + skipped, length - skipped,
                            "m s g K A V W J N Pa Hz mol L l M S Ω Ohm ohm bar rad eV Wh "))
            return true;
    }
    return is_in_word_list(
        word, length,
        "°C °F degC degF C ° deg % sec min h hr d day days yr year years ft in psi atm "
        "ppm ppb rpm ");
}

bool is_unit(const char *text) {
    static const char operators[] = " /*.^-()[]0123456789";
    static const char *const multibyte_operators[] = {"·", "²", "³"};
    for (text += strspn(text, operators); *text; text += strspn(text, operators)) {
        size_t length = strcspn(text, operators), skipped = 0;
        for (size_t i = 0; i < COUNT_OF(multibyte_operators); i++) {
            const char *mark =
                memmem(text, length, multibyte_operators[i], strlen(multibyte_operators[i]));
            if (mark) {
                length = (size_t)(mark - text);
                skipped = strlen(multibyte_operators[i]);
            }
        }
        if (length > 0 && !is_unit_word(text, length))
            return false;
        text += length + skipped;
    }
    return true;
}

bool is_quantity(const char *text) {
    size_t length = strspn(text, "+-0123456789.,");
    bool is_reciprocal_unit = text[0] == '1' && text[1] == '/';
    return strcspn(text, "0123456789") < length && !is_reciprocal_unit && is_unit(text + length);
}
