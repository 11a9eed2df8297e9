#include "io/cad/scanner.h"

#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

void scanner_fail(Scanner *scanner, const char *format, ...) {
    if (scanner->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vformat(scanner->arena, format, arguments);
    va_end(arguments);
    size_t line = 1;
    for (size_t i = 0; i + 1 < scanner->position; i++)
        line += scanner->source->text[i] == '\n';
    scanner->error =
        arena_format(scanner->arena, "%s %zu: %s", scanner->is_binary ? "byte" : "line",
                     scanner->is_binary ? scanner->position : line, message);
    scanner->position = scanner->source->length;
}

static bool is_space(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

Word scanner_read_word(Scanner *scanner) {
    const char *text = scanner->source->text;
    size_t start = scanner->position, length = scanner->source->length;
    while (start < length && is_space(text[start]))
        start++;
    size_t end = start;
    while (end < length && !is_space(text[end]))
        end++;
    scanner->position = end;
    return (Word){text + start, end - start};
}

Word scanner_read_line(Scanner *scanner) {
    const char *text = scanner->source->text;
    size_t start = scanner->position, end = start + strcspn(text + start, "\r\n");
    scanner->position = end + (text[end] == '\r');
    scanner->position += text[scanner->position] == '\n';
    while (start < end && is_space(text[start]))
        start++;
    while (start < end && is_space(text[end - 1]))
        end--;
    return (Word){text + start, end - start};
}

bool word_equals(Word word, const char *text) {
    return word.length == strlen(text) && strncasecmp(word.text, text, word.length) == 0;
}

static void report_unexpected(Scanner *scanner, Word word, const char *expected) {
    if (word.length == 0)
        scanner_fail(scanner, "expected %s, but the file ends", expected);
    else
        scanner_fail(scanner, "expected %s, but found '%s'", expected,
                     text_sanitise(scanner->arena, word.text, word.length, 40));
}

void scanner_expect_word(Scanner *scanner, const char *text) {
    Word word = scanner_read_word(scanner);
    if (!word_equals(word, text) && !scanner->error)
        report_unexpected(scanner, word, arena_format(scanner->arena, "'%s'", text));
}

static void read_bytes(Scanner *scanner, void *value, size_t count) {
    if (scanner->source->length - scanner->position < count) {
        scanner_fail(scanner, "the file ends within its data");
        return;
    }
    memcpy(value, scanner->source->text + scanner->position, count);
    scanner->position += count;
}

double scanner_read_real(Scanner *scanner) {
    double value = 0;
    if (scanner->is_binary) {
        read_bytes(scanner, &value, sizeof value);
    } else {
        Word word = scanner_read_word(scanner);
        char *end = nullptr;
        value = strtod(word.text, &end);
        if (word.length == 0 || end != word.text + word.length)
            report_unexpected(scanner, word, "a number");
    }
    if (!(fabs(value) < 1e30))
        scanner_fail(scanner, "a number is NaN, or at least 1e30 in magnitude");
    return scanner->error ? 0 : value;
}

int64_t scanner_read_integer(Scanner *scanner, size_t byte_count) {
    int64_t value = 0;
    if (scanner->is_binary) {
        read_bytes(scanner, &value, byte_count);
        return byte_count == sizeof(int32_t) ? (int32_t)value : value;
    }
    Word word = scanner_read_word(scanner);
    char *end = nullptr;
    value = strtoll(word.text, &end, 10);
    if (word.length == 0 || end != word.text + word.length)
        report_unexpected(scanner, word, "an integer");
    return scanner->error ? 0 : value;
}

size_t scanner_read_count(Scanner *scanner, size_t byte_count) {
    int64_t count = scanner_read_integer(scanner, byte_count);
    if (count < 0 || (size_t)count > (scanner->source->length - scanner->position) / 2)
        scanner_fail(scanner, "the count %lld exceeds what the rest of the file can hold",
                     (long long)count);
    return scanner->error ? 0 : (size_t)count;
}
