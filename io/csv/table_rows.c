#include "io/csv/table_rows.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *begin, *end;
} StringView;

static bool starts_with(StringView text, const char *prefix) {
    size_t length = strlen(prefix);
    return (size_t)(text.end - text.begin) >= length && memcmp(text.begin, prefix, length) == 0;
}

// The bytes of the blank that the text starts with: a space, tab, no-break space or byte-order
// mark.
static int get_blank_length(StringView text) {
    if (text.begin == text.end)
        return 0;
    if ((unsigned char)*text.begin < 0x80)
        return *text.begin == ' ' || *text.begin == '\t';
    if (starts_with(text, "\u00a0"))
        return 2;
    return starts_with(text, "\ufeff") ? 3 : 0;
}

static StringView skip_blanks(StringView text) {
    for (int length = 0; (length = get_blank_length(text)) > 0;)
        text.begin += length;
    return text;
}

static StringView trim(StringView text) {
    text = skip_blanks(text);
    for (;;) {
        ptrdiff_t length = text.end - text.begin;
        if (length >= 1 && get_blank_length((StringView){text.end - 1, text.end}) == 1)
            text.end -= 1;
        else if (length >= 2 && get_blank_length((StringView){text.end - 2, text.end}) == 2)
            text.end -= 2;
        else
            return text;
    }
}

// COMSOL does not quote a heading such as "T (K) @ 1: t=0 s, k=3", so it is split with the row.
static bool continues_heading(const RowReader *reader, StringView text) {
    const Row *row = &reader->row;
    size_t length = (size_t)(text.end - text.begin);
    return row->count > 0 && strstr(row->cells[row->count - 1], " @ ") &&
           !memchr(text.begin, '@', length) &&
           (memchr(text.begin, '=', length) ||
            (row->comment && reader->separator == SEPARATOR_BLANKS));
}

static void add_cell(RowReader *reader, StringView text) {
    Row *row = &reader->row;
    text = trim(text);
    size_t length = (size_t)(text.end - text.begin);
    if (row->count == TABLE_MAX_COLUMNS || reader->text_used + length >= sizeof reader->text) {
        if (length > 0)
            row->error = "has more cells than the limit of 2000";
        return;
    }
    bool is_continuation = continues_heading(reader, text);
    char *copy = reader->text + reader->text_used;
    memcpy(copy, text.begin, length);
    copy[length] = '\0';
    reader->text_used += length + 1;
    if (is_continuation) {
        copy[-1] = reader->separator == SEPARATOR_BLANKS ? ' ' : ',';
        return;
    }
    row->cells[row->count++] = copy;
    if (length > 0)
        row->width = row->count;
}

static void on_cell(void *bytes, size_t length, void *reader) {
    const char *text = length ? bytes : "";
    add_cell(reader, (StringView){text, text + length});
}

static void on_row_end(int terminator, void *reader) {
    (void)terminator;
    ((RowReader *)reader)->row_ended = true;
}

static int is_space(unsigned char character) {
    return character == ' ';
}

static StringView read_line(RowReader *reader) {
    const char *begin = reader->source->text + reader->next.offset;
    const char *end = begin + strcspn(begin, "\r\n");
    size_t ending = end[0] == '\r' && end[1] == '\n' ? 2 : 1;
    reader->next.offset += (size_t)(end - begin) + ending;
    reader->next.line++;
    return (StringView){begin, end};
}

static bool at_end(const RowReader *reader) {
    return reader->next.offset >= reader->source->length;
}

static bool check_row_too_long(RowReader *reader, StringView line) {
    if ((size_t)(line.end - reader->source->text) - reader->row.position.offset <=
        TABLE_MAX_ROW_BYTES)
        return false;
    reader->row.error = "is longer than the limit of 100 kB, or has a quote that is never closed";
    return true;
}

// A quoted cell may go on over several lines, unless it is in a comment.
static void split_at_separator(RowReader *reader, StringView line) {
    reader->row_ended = false;
    for (;;) {
        csv_parse(&reader->parser, line.begin, (size_t)(line.end - line.begin), on_cell, on_row_end,
                  reader);
        csv_parse(&reader->parser, "\n", 1, on_cell, on_row_end, reader);
        if (reader->row_ended)
            return;
        if (reader->row.comment || at_end(reader)) {
            reader->row.error = "has a quote that is never closed";
            break;
        }
        line = read_line(reader);
        if (check_row_too_long(reader, line))
            break;
    }
    csv_fini(&reader->parser, nullptr, nullptr, nullptr);
}

// A unit in brackets and COMSOL's "@ t=1" belong to the name before them.
static bool gap_ends_word(const RowReader *reader, StringView gap, const char *line_end) {
    if (gap.end == line_end)
        return true;
    if (reader->separator == SEPARATOR_WIDE_BLANKS)
        return gap.end - gap.begin > 1 || *gap.begin == '\t';
    return !strchr("([@", *gap.end) && gap.begin[-1] != '@';
}

static const char *find_word_end(const RowReader *reader, StringView rest) {
    int depth = 0;
    for (const char *at = rest.begin; at < rest.end;) {
        const char *after = skip_blanks((StringView){at, rest.end}).begin;
        if (after > at && depth <= 0 && gap_ends_word(reader, (StringView){at, after}, rest.end))
            return at;
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        at = after > at ? after : at + 1;
    }
    return rest.end;
}

static void split_at_blanks(RowReader *reader, StringView line) {
    for (line = skip_blanks(line); line.begin < line.end; line = skip_blanks(line)) {
        const char *quote = *line.begin == '"'
                                ? memchr(line.begin + 1, '"', (size_t)(line.end - line.begin - 1))
                                : nullptr;
        StringView word = quote ? (StringView){line.begin + 1, quote}
                                : (StringView){line.begin, find_word_end(reader, line)};
        add_cell(reader, word);
        line.begin = quote ? quote + 1 : word.end;
    }
}

// What a spreadsheet writes for a failed formula, such as #N/A or #DIV/0!, starts no comment.
static bool is_formula_error(StringView text) {
    size_t length = strspn(text.begin + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    char after = text.begin[1 + length];
    return starts_with(text, "#N/A") || (length >= 3 && (after == '!' || after == '?'));
}

static const char cell_ends[] = ",;| \t";

// "#12" or "#12b", followed by a separator.
static bool is_sample_number(const char *text) {
    size_t digits = text[0] == '#' ? strspn(text + 1, "0123456789") : 0;
    if (digits == 0)
        return false;
    const char *end = text + 1 + digits;
    end += isalpha((unsigned char)*end) != 0;
    return *end && strchr(cell_ends, *end);
}

bool has_sample_numbers(const Source *source) {
    bool found = false;
    for (const char *line = source->text; *line; line += strcspn(line, "\r\n")) {
        line += strspn(line, " \t\r\n");
        found |= is_sample_number(line);
        size_t length = strspn(line, "+-.0123456789eE");
        if (length > 0 && isdigit((unsigned char)line[length - 1]) &&
            strchr(cell_ends, line[length]))
            return false;
    }
    return found;
}

static bool strip_comment_mark(const RowReader *reader, StringView *line) {
    StringView text = skip_blanks(*line);
    bool marked = starts_with(text, "%") || starts_with(text, "//") ||
                  (starts_with(text, "#") && !is_formula_error(text) &&
                   !(reader->has_sample_numbers && is_sample_number(text.begin)));
    if (marked)
        line->begin = text.begin + strspn(text.begin, "#%/");
    return marked;
}

// Only after numbers, since a heading may be "Run # 2".
static StringView strip_trailing_comment(StringView line) {
    const char *end = line.begin + strspn(line.begin, "0123456789+-.,;eE \t");
    bool comment = end < line.end && end > line.begin && strchr(" \t", end[-1]) && end[0] == '#' &&
                   end[1] == ' ';
    return (StringView){line.begin, comment ? end : line.end};
}

static bool is_horizontal_rule(StringView line) {
    // The last character is the mark with which DOS ended a file.
    return line.begin + strspn(line.begin, " \t,;|\"-=_+*:\x1a") >= line.end;
}

void row_reader_open(RowReader *reader, const Source *source, char separator, TextPosition start) {
    reader->source = source;
    reader->separator = separator;
    reader->next = start;
    csv_init(&reader->parser, CSV_REPALL_NL);
    csv_set_delim(&reader->parser, (unsigned char)separator);
    csv_set_space_func(&reader->parser, is_space);
}

const Row *row_reader_next(RowReader *reader) {
    Row *row = &reader->row;
    while (!at_end(reader)) {
        row->position = reader->next;
        row->count = row->width = 0;
        row->error = nullptr;
        reader->text_used = 0;
        StringView line = read_line(reader);
        if (starts_with(line, "\ufeff"))
            line.begin += strlen("\ufeff");
        row->comment = strip_comment_mark(reader, &line);
        if (is_horizontal_rule(line))
            continue;
        line = strip_trailing_comment(line);
        if (check_row_too_long(reader, line))
            return row;
        if (reader->separator == SEPARATOR_BLANKS || reader->separator == SEPARATOR_WIDE_BLANKS)
            split_at_blanks(reader, line);
        else
            split_at_separator(reader, line);
        if (row->width > 0 || row->error)
            return row;
    }
    return nullptr;
}

void row_reader_close(RowReader *reader) {
    csv_free(&reader->parser);
}

size_t count_lines(const Source *source) {
    const char *text = source->text;
    size_t count = 1;
    for (size_t i = 0; i + 1 < source->length; i++)
        count += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
    return count;
}

static bool is_missing_value(const char *text) {
    static const char *const words[] = {"",    "-",    "nan",  "-nan", "na",
                                        "n/a", "#n/a", "null", "none"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

// Copies a number into the form that strtod reads.
typedef struct {
    const char *from;
    char *to;
} NumberScanner;

static void copy_sign(NumberScanner *number) {
    if (*number->from == '-' || *number->from == '+') {
        *number->to++ = *number->from++;
    } else if (strncmp(number->from, "−", strlen("−")) == 0) {
        *number->to++ = '-';
        number->from += strlen("−");
    }
}

static int copy_digits(NumberScanner *number) {
    int count = 0;
    for (; isdigit((unsigned char)*number->from); count++)
        *number->to++ = *number->from++;
    return count;
}

// Fortran writes D for E.
static bool copy_exponent(NumberScanner *number) {
    if (!*number->from || !strchr("eEdD", *number->from))
        return true;
    number->from++;
    *number->to++ = 'e';
    copy_sign(number);
    return copy_digits(number) > 0;
}

Cell cell_parse(const char *text) {
    char canonical[512];
    if (strlen(text) >= sizeof canonical)
        return (Cell){.kind = CELL_TEXT, .value = NAN};
    NumberScanner number = {text, canonical};
    Cell cell = {.kind = CELL_NUMBER};
    copy_sign(&number);
    bool leading_zero = *number.from == '0';
    int integer_digits = copy_digits(&number), fraction = 0;
    if (*number.from == '.' || *number.from == ',') {
        cell.mark = *number.from++;
        *number.to++ = '.';
        fraction = copy_digits(&number);
        cell.mark_is_ambiguous = integer_digits >= 1 && integer_digits <= 3 && !leading_zero &&
                                 fraction == 3 && !*number.from;
    }
    if (integer_digits + fraction == 0 || !copy_exponent(&number) || *number.from)
        return (Cell){.kind = is_missing_value(text) ? CELL_EMPTY : CELL_TEXT, .value = NAN};
    *number.to = '\0';
    cell.value = strtod(canonical, nullptr);
    return cell;
}
