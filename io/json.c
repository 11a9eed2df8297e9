#include "io/json.h"

#include "io/text.h"
#include "support/text.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

json_t *json_from_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_from_text(const char *text) {
    json_t *string = json_string(text);
    if (string)
        return string;
    Arena arena = {0};
    string = json_string(text_sanitise(&arena, text, strlen(text), SIZE_MAX));
    arena_free(&arena);
    return string;
}

double json_number_or_nan(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *json_to_text(Arena *arena, json_t *value, int digits) {
    char *dumped = json_dumps(value, JSON_REAL_PRECISION((size_t)digits));
    if (!dumped)
        abort();
    const char *text = arena_copy_string(arena, dumped, strlen(dumped));
    free(dumped);
    json_decref(value);
    return text;
}

static size_t count_digits(const char *text, const char *end) {
    size_t count = 0;
    while (text + count < end && text[count] >= '0' && text[count] <= '9')
        count++;
    return count;
}

// Copies the unsigned number at `text` without its decimal point: 0.125e3 becomes 125e0, which
// rounds to the same double. Returns the end of the number.
static const char *write_without_point(FILE *stream, const char *text, const char *end) {
    constexpr long max_exponent = 1L << 40;
    const char *point = text + count_digits(text, end);
    size_t decimals = point < end && *point == '.' ? count_digits(point + 1, end) : 0;
    if (decimals == 0 || (*text == '0' && point > text + 1)) {
        fwrite(text, 1, (size_t)(point - text), stream);
        return point;
    }
    const char *rest = point + 1 + decimals, *digit = text;
    while (digit + 1 < rest && (*digit == '0' || *digit == '.'))
        digit++;
    for (; digit < rest; digit++)
        if (digit != point)
            fputc(*digit, stream);
    long exponent = 0;
    if (end - rest > 1 && (*rest == 'e' || *rest == 'E')) {
        const char *first = rest + 1 + (rest[1] == '+' || rest[1] == '-');
        size_t count = count_digits(first, end);
        for (size_t i = 0; i < count && labs(exponent) < max_exponent; i++)
            exponent = 10 * exponent + (rest[1] == '-' ? '0' - first[i] : first[i] - '0');
        rest = count > 0 ? first + count : rest;
    }
    fprintf(stream, "e%ld ", exponent - (long)decimals);
    return rest;
}

json_t *json_parse(const char *text, size_t length, size_t flags, json_error_t *error) {
    Text rewritten;
    FILE *stream = text_open(&rewritten);
    bool in_string = false, escaped = false;
    for (const char *end = text + length; text < end;) {
        if (!in_string && count_digits(text, text + 1) > 0) {
            text = write_without_point(stream, text, end);
            continue;
        }
        in_string ^= *text == '"' && !escaped;
        escaped = in_string && !escaped && *text == '\\';
        fputc_unlocked(*text++, stream);
    }
    Arena arena = {0};
    const char *bytes = text_close(&rewritten, &arena);
    json_t *value = json_loadb(bytes, rewritten.length, flags, error);
    arena_free(&arena);
    return value;
}
