#include "io/text.h"

#include <stdint.h>
#include <string.h>

static const char replacement[] = "\ufffd", ellipsis[] = "…";

typedef struct {
    uint32_t code;
    size_t length;
    bool valid; // UTF-8, and allowed in XML
} Character;

static Character decode_character(const char *text, size_t available) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const Character invalid = {.length = 1};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return (Character){bytes[0], 1, true};
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4 || length > available)
        return invalid;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool reserved = (code >= 0xd800 && code <= 0xdfff) || (code >= 0xfdd0 && code <= 0xfdef) ||
                    (code & 0xfffe) == 0xfffe || code > 0x10ffff;
    return code < smallest[length] || reserved ? invalid : (Character){code, length, true};
}

static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

const char *text_sanitise(Arena *arena, const char *text, size_t length, size_t limit) {
    char *copy = ARENA_ARRAY(arena, char, 4 * (length < limit ? length : limit) + sizeof ellipsis);
    char *end = copy;
    for (size_t at = 0, count = 0; at < length; count++) {
        if (count == limit) {
            stpcpy(end, ellipsis);
            break;
        }
        Character character = decode_character(text + at, length - at);
        if (!character.valid)
            end = stpcpy(end, replacement);
        else if (is_control(character.code))
            *end++ = ' ';
        else
            end = mempcpy(end, text + at, character.length);
        at += character.length;
    }
    return copy;
}

void text_write_markup(FILE *stream, const char *text) {
    for (size_t remaining = strlen(text); remaining > 0;) {
        Character character = decode_character(text, remaining);
        if (!character.valid || (is_control(character.code) && !strchr("\t\n\r", *text)))
            fputs(replacement, stream);
        else if (strchr("<>&\"'", *text))
            fprintf(stream, "&#%d;", *text);
        else
            fwrite(text, 1, character.length, stream);
        text += character.length;
        remaining -= character.length;
    }
}

void text_write_base64(FILE *stream, const unsigned char *bytes, size_t length) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char buffer[4096];
    size_t used = 0;
    for (size_t at = 0; at < length; at += 3) {
        size_t remaining = length - at;
        uint32_t group = (uint32_t)bytes[at] << 16 |
                         (remaining > 1 ? (uint32_t)bytes[at + 1] << 8 : 0) |
                         (remaining > 2 ? bytes[at + 2] : 0);
        buffer[used++] = digits[group >> 18];
        buffer[used++] = digits[group >> 12 & 63];
        buffer[used++] = (char)(remaining > 1 ? digits[group >> 6 & 63] : '=');
        buffer[used++] = (char)(remaining > 2 ? digits[group & 63] : '=');
        if (used == sizeof buffer || remaining <= 3) {
            fwrite(buffer, 1, used, stream);
            used = 0;
        }
    }
}

int text_character_count(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xc0) != 0x80;
    return count;
}
