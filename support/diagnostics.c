#include "support/diagnostics.h"

#include "support/text.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum {
    MAX_DIAGNOSTICS = 50,
    MAX_MESSAGE_BYTES = 4000,
    CONTEXT_BYTES = 100, // of a long line, shown on each side of the span's start
    TAB_WIDTH = 4,
    MAX_SUGGESTED_BYTES = 64,
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

static int min_int(int a, int b) {
    return a < b ? a : b;
}

static const char *find_character_start(const char *at, const char *limit) {
    for (int back = 0; back < 3 && at > limit && (*at & 0xc0) == 0x80; back++)
        at--;
    return at;
}

// Writes [begin, end) with control characters replaced, and returns its display width.
static int write_printable(FILE *stream, const char *begin, const char *end, bool keep_newlines) {
    int width = 0;
    while (begin < end) {
        wchar_t character = 0;
        size_t length = mbrtowc(&character, begin, (size_t)(end - begin), &(mbstate_t){0});
        bool valid = length > 0 && length <= (size_t)(end - begin);
        bool is_bidi_control = (character >= 0x202a && character <= 0x202e) ||
                               (character >= 0x2066 && character <= 0x2069);
        if (*begin == '\t') {
            width += fprintf(stream, "%*s", TAB_WIDTH, "");
        } else if (*begin == '\n' && keep_newlines) {
            fputc('\n', stream);
        } else if (valid && !is_bidi_control && wcwidth(character) >= 0) {
            fwrite(begin, 1, length, stream);
            width += wcwidth(character);
        } else {
            fputc('?', stream);
            width++;
        }
        begin += valid ? length : 1;
    }
    return width;
}

typedef struct {
    const char *line_begin, *begin, *end, *line_end;
    int line, column;
} SourceLocation;

static bool ends_line(char character) {
    return character == '\n' || character == '\r';
}

static SourceLocation locate(Span span) {
    const char *text = span.source->text, *text_end = text + span.source->length;
    SourceLocation location = {.line_begin = text, .line = 1, .column = 1};
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        location.line_begin += strlen(byte_order_mark);
    location.begin = span.begin < span.source->length ? text + span.begin : text_end;
    if (location.begin < location.line_begin)
        location.begin = location.line_begin;
    if (location.begin > text && location.begin[0] == '\n' && location.begin[-1] == '\r')
        location.begin--;
    for (const char *at = location.line_begin; at < location.begin; at++) {
        location.column += (*at & 0xc0) != 0x80;
        if (*at == '\n' || (*at == '\r' && at[1] != '\n')) {
            location.line_begin = at + 1;
            location.line++;
            location.column = 1;
        }
    }
    location.line_end = location.begin;
    while (location.line_end < text_end && !ends_line(*location.line_end))
        location.line_end++;
    location.end =
        span.end < (size_t)(location.line_end - text) ? text + span.end : location.line_end;
    if (location.end < location.begin)
        location.end = location.begin;
    return location;
}

static void write_excerpt(FILE *stream, SourceLocation location) {
    const char *first = location.line_begin, *last = location.line_end;
    if (location.begin - first > CONTEXT_BYTES)
        first = find_character_start(location.begin - CONTEXT_BYTES, first);
    if (last - location.begin > CONTEXT_BYTES)
        last = find_character_start(location.begin + CONTEXT_BYTES, location.begin);
    const char *after = location.end < last ? location.end : last;

    int indent = fprintf(stream, "  %s", first > location.line_begin ? "..." : "");
    indent += write_printable(stream, first, location.begin, false);
    int width = write_printable(stream, location.begin, after, false);
    write_printable(stream, after, last, false);
    fprintf(stream, "%s\n%*s^", last < location.line_end ? "..." : "", indent, "");
    for (int i = 1; i < width; i++)
        fputc('~', stream);
    fputc('\n', stream);
}

static const char *make_printable_message(Arena *arena, const char *message) {
    const char *end = message + strnlen(message, MAX_MESSAGE_BYTES);
    Text text;
    write_printable(text_open(&text), message, find_character_start(end, message), true);
    fputs(*end ? "..." : "", text.stream);
    return text_close(&text, arena);
}

static Diagnostic render(Arena *arena, Severity severity, Span span, const char *message) {
    static const char *const severities[] = {"note", "warning", "error"};
    // Sources are UTF-8 whatever the program's locale is. This changes only the calling thread's.
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous_locale = uselocale(utf8);

    Diagnostic diagnostic = {.severity = severity,
                             .message = make_printable_message(arena, message)};
    Text text;
    FILE *stream = text_open(&text);
    SourceLocation location = span.source ? locate(span) : (SourceLocation){0};
    if (span.source) {
        write_printable(stream, span.source->name, strchr(span.source->name, 0), false);
        fprintf(stream, ":%d:%d: ", location.line, location.column);
    }
    fprintf(stream, "%s: %s\n", severities[severity], diagnostic.message);
    if (span.source)
        write_excerpt(stream, location);
    diagnostic.rendered = text_close(&text, arena);
    diagnostic.line = location.line;
    diagnostic.column = diagnostic.end_column = location.column;
    for (const char *at = location.begin; at < location.end; at++)
        diagnostic.end_column += (*at & 0xc0) != 0x80;
    if (span.source) {
        diagnostic.file = span.source->name;
        diagnostic.source_line = arena_copy_string(
            arena, location.line_begin,
            (size_t)min_int((int)(location.line_end - location.line_begin), MAX_MESSAGE_BYTES));
    }

    uselocale(previous_locale);
    if (utf8)
        freelocale(utf8);
    return diagnostic;
}

Diagnostic diagnostic_clone(Arena *arena, Diagnostic diagnostic) {
    const char **strings[] = {&diagnostic.message, &diagnostic.rendered, &diagnostic.file,
                              &diagnostic.source_line};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (*strings[i])
            *strings[i] = arena_copy_string(arena, *strings[i], strlen(*strings[i]));
    return diagnostic;
}

static void append_copy(Diagnostics *diagnostics, Diagnostic diagnostic) {
    diagnostic = diagnostic_clone(&diagnostics->arena, diagnostic);
    ARENA_PUSH(&diagnostics->arena, Diagnostic, diagnostics->items, diagnostics->count) =
        diagnostic;
}

static void append(Diagnostics *diagnostics, Diagnostic diagnostic) {
    for (int i = 0; i < diagnostics->count; i++)
        if (strcmp(diagnostics->items[i].rendered, diagnostic.rendered) == 0)
            return;
    append_copy(diagnostics, diagnostic);
}

__attribute__((format(printf, 4, 0))) static void report(Diagnostics *diagnostics,
                                                         Severity severity, Span span,
                                                         const char *format, va_list arguments) {
    // However many warnings came before it, the first error is shown.
    bool first_error = severity == SEVERITY_ERROR && diagnostics->error_count++ == 0;
    Arena scratch = {0};
    if (diagnostics->count < MAX_DIAGNOSTICS || first_error)
        append(diagnostics,
               render(&scratch, severity, span, arena_vformat(&scratch, format, arguments)));
    else if (diagnostics->count == MAX_DIAGNOSTICS)
        append(diagnostics,
               render(&scratch, SEVERITY_NOTE, (Span){0}, "further messages are omitted"));
    arena_free(&scratch);
}

bool report_error(Diagnostics *diagnostics, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(diagnostics, SEVERITY_ERROR, span, format, arguments);
    va_end(arguments);
    return false;
}

void report_warning(Diagnostics *diagnostics, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(diagnostics, SEVERITY_WARNING, span, format, arguments);
    va_end(arguments);
}

void report_note(Diagnostics *diagnostics, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(diagnostics, SEVERITY_NOTE, span, format, arguments);
    va_end(arguments);
}

void diagnostics_print(const Diagnostics *diagnostics, FILE *stream) {
    for (int i = 0; i < diagnostics->count; i++)
        fputs(diagnostics->items[i].rendered, stream);
}

void diagnostics_free(Diagnostics *diagnostics) {
    arena_free(&diagnostics->arena);
    *diagnostics = (Diagnostics){0};
}

static bool equal_ignoring_case(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// The case-insensitive Damerau-Levenshtein distance (optimal string alignment).
static int compute_edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int cost[MAX_SUGGESTED_BYTES + 1][MAX_SUGGESTED_BYTES + 1];
    int best = 0;
    for (int i = 0; i <= a_length; i++)
        for (int j = 0; j <= b_length; j++) {
            best = i + j;
            if (i > 0 && j > 0)
                best = min_int(min_int(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !equal_ignoring_case(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min_int(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return best;
}

const char *find_closest_name(const char *name, const char *const *candidates, size_t count) {
    int length = (int)strnlen(name, MAX_SUGGESTED_BYTES + 1);
    int max_distance = length < 3 ? 0 : (length + 1) / 3;
    const char *closest = nullptr;
    for (size_t i = 0; i < count && length <= MAX_SUGGESTED_BYTES; i++) {
        int candidate_length = (int)strnlen(candidates[i], MAX_SUGGESTED_BYTES + 1);
        if (candidate_length > MAX_SUGGESTED_BYTES || abs(candidate_length - length) > max_distance)
            continue;
        int distance = compute_edit_distance(name, length, candidates[i], candidate_length);
        if (distance <= max_distance) {
            closest = candidates[i];
            max_distance = distance - 1;
        }
    }
    return closest;
}

void diagnostics_copy(Diagnostics *to, const Diagnostic *item) {
    append_copy(to, *item);
    to->error_count += item->severity == SEVERITY_ERROR;
}
