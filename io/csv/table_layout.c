// Finds a table's header and separator, by trying each separator on the start of the file.
#include "io/csv/table_names.h"
#include "io/csv/table_rows.h"

#include <string.h>

enum { MAX_SEARCH_ROWS = 1000, MAX_SEARCH_BYTES = 1000 * 1000 };

static const char separators[] = {',', ';', '\t', '|', SEPARATOR_BLANKS, SEPARATOR_WIDE_BLANKS};

// How well a data row matches a candidate header, in ascending order.
typedef enum {
    MATCH_NONE,
    MATCH_OTHER_WIDTH,
    MATCH_ONE_NUMBER, // as likely a line such as "Runs, 3" above the table
    MATCH_SOME_NUMBERS,
    MATCH_ALL_NUMBERS,
} HeaderMatch;

typedef struct {
    TextPosition position;
    int count, width, numbers, texts, bracketed, units;
    bool starts_with_number;
} RowSummary;

typedef struct {
    TableLayout layout;
    HeaderMatch match;
    int names;
} LayoutCandidate;

static RowSummary summarise_row(const Row *row) {
    RowSummary summary = {.position = row->position, .count = row->count, .width = row->width};
    for (int i = 0; i < row->width; i++) {
        CellKind kind = cell_parse(row->cells[i]).kind;
        // "0 s" marks a row of data, which is then reported, and not a row of units.
        if (kind == CELL_TEXT && is_quantity(row->cells[i]))
            kind = CELL_NUMBER;
        summary.numbers += kind == CELL_NUMBER;
        summary.texts += kind == CELL_TEXT;
        summary.bracketed += row->cells[i][0] == '(' || row->cells[i][0] == '[';
        summary.units += kind == CELL_TEXT && is_unit(row->cells[i]);
        summary.starts_with_number |= i == 0 && kind == CELL_NUMBER;
    }
    return summary;
}

static HeaderMatch match_header(RowSummary header, RowSummary row) {
    if (header.texts == 0)
        return MATCH_NONE;
    if (row.width > header.width || row.count < header.width)
        return MATCH_OTHER_WIDTH;
    if (row.texts == 0)
        return MATCH_ALL_NUMBERS;
    return row.numbers > 1 || row.starts_with_number ? MATCH_SOME_NUMBERS : MATCH_ONE_NUMBER;
}

// Ties go to the first header, so that no rows are skipped.
static void consider_header(LayoutCandidate *best, RowSummary header, RowSummary row) {
    HeaderMatch match = match_header(header, row);
    bool wider_than_one = match == best->match && best->names == 1 && header.texts > 1;
    if (match > best->match || wider_than_one)
        *best = (LayoutCandidate){
            {best->layout.separator, header.position, row.position}, match, header.texts};
}

// Without brackets, "m,K" could be names, and is units only straight under a full row of names.
static bool is_unit_row(RowSummary row, RowSummary above) {
    return row.bracketed == row.texts ||
           (row.units == row.texts && above.texts > 1 && above.texts == row.count &&
            above.position.line + 1 == row.position.line);
}

static bool are_same_line(const Source *source, TextPosition a, TextPosition b) {
    size_t length = strcspn(source->text + a.offset, "\r\n");
    return length == strcspn(source->text + b.offset, "\r\n") &&
           memcmp(source->text + a.offset, source->text + b.offset, length) == 0;
}

static LayoutCandidate find_header(RowReader *reader, const Source *source, char separator) {
    LayoutCandidate best = {.layout.separator = separator};
    RowSummary names = {0}, comment = {0};
    row_reader_open(reader, source, separator, (TextPosition){0, 1});
    const Row *row = nullptr;
    for (int seen = 0; seen < MAX_SEARCH_ROWS && reader->next.offset < MAX_SEARCH_BYTES &&
                       (row = row_reader_next(reader));
         seen += !row->comment) {
        RowSummary summary = summarise_row(row);
        if (summary.numbers == 0 && !is_unit_row(summary, row->comment ? comment : names)) {
            *(row->comment ? &comment : &names) = summary;
        } else if (summary.numbers > 0 && !row->comment) {
            // A repeated header must not replace the first, or the rows between them would be lost.
            if (best.match == MATCH_NONE ||
                !are_same_line(source, best.layout.header, names.position))
                consider_header(&best, names, summary);
            if (match_header(names, summary) <= MATCH_OTHER_WIDTH)
                consider_header(&best, comment, summary);
            names = comment = (RowSummary){0};
        }
        if (best.match >= MATCH_SOME_NUMBERS && best.names > 1 && summary.numbers > summary.texts)
            break;
    }
    row_reader_close(reader);
    return best;
}

// Any file has one column under a separator that it lacks, so that layout ranks last.
static bool is_better(LayoutCandidate candidate, LayoutCandidate best) {
    if ((candidate.names > 1) != (best.names > 1))
        return candidate.names > 1;
    return candidate.match != best.match ? candidate.match > best.match
                                         : candidate.names > best.names;
}

bool table_find_layout(RowReader *reader, const Source *source, TableLayout *layout) {
    reader->has_sample_numbers = has_sample_numbers(source);
    LayoutCandidate best = {0};
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        LayoutCandidate candidate = find_header(reader, source, separators[i]);
        if (is_better(candidate, best))
            best = candidate;
    }
    *layout = best.layout;
    return best.match != MATCH_NONE;
}

// The earliest row wins, and then the separator that gives it the most columns.
bool table_find_first_numbers(RowReader *reader, const Source *source, TableLayout *layout) {
    RowSummary best = {0};
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        row_reader_open(reader, source, separators[i], (TextPosition){0, 1});
        const Row *row = nullptr;
        for (int seen = 0; seen < MAX_SEARCH_ROWS && (row = row_reader_next(reader)); seen++) {
            RowSummary summary = summarise_row(row);
            if (row->comment || !summary.starts_with_number)
                continue;
            bool is_first = best.width == 0 || summary.position.offset < best.position.offset;
            if (summary.numbers > summary.texts &&
                (is_first || (summary.position.offset == best.position.offset &&
                              summary.numbers > best.numbers))) {
                best = summary;
                *layout = (TableLayout){separators[i], summary.position, summary.position};
            }
            if (summary.numbers > summary.texts)
                break;
        }
        row_reader_close(reader);
    }
    return best.width > 0;
}
