// The first step of reading a table: lines into rows of cells, and cells into numbers.
#pragma once

#include "support/diagnostics.h"

#include <csv.h>

enum {
    TABLE_MAX_COLUMNS = 2000,
    TABLE_MAX_ROW_BYTES = 100 * 1000,
    TABLE_MAX_NAME_CHARACTERS = 200
};

// A character, or one of these.
enum { SEPARATOR_BLANKS = ' ', SEPARATOR_WIDE_BLANKS = 0 };

typedef struct {
    size_t offset;
    uint32_t line; // from 1
} TextPosition;

typedef struct {
    TextPosition position;
    bool comment; // the cells are then what follows the comment's mark
    const char *cells[TABLE_MAX_COLUMNS];
    int count;
    int width;         // without the empty cells at its end
    const char *error; // NULL, or why it could not be split
} Row;

typedef struct {
    const Source *source;
    bool has_sample_numbers; // "#1" starts a row, not a comment; set by table_find_layout
    char separator;
    TextPosition next;
    Row row;
    struct csv_parser parser;
    bool row_ended;
    char text[TABLE_MAX_ROW_BYTES + TABLE_MAX_COLUMNS + 1];
    size_t text_used;
} RowReader;

void row_reader_open(RowReader *reader, const Source *source, char separator, TextPosition start);

// The next row that has more than blanks, separators and rules. NULL at the end.
const Row *row_reader_next(RowReader *reader);

void row_reader_close(RowReader *reader);

// Whether a line starts with a sample number such as "#1", and none with a plain number. In a
// column of numbers, "#1" is a row that has been commented out.
bool has_sample_numbers(const Source *source);

size_t count_lines(const Source *source);

typedef enum { CELL_TEXT, CELL_EMPTY, CELL_NUMBER } CellKind;

typedef struct {
    CellKind kind;
    double value;
    char mark;              // its decimal mark, or 0
    bool mark_is_ambiguous; // the mark could be a thousands separator, as in 1,234
} Cell;

Cell cell_parse(const char *text);

// The separator, and the positions of the header and of the first row with numbers.
typedef struct {
    char separator;
    TextPosition header, first_row;
} TableLayout;

// False if no row of names is followed by a row with numbers.
bool table_find_layout(RowReader *reader, const Source *source, TableLayout *layout);

// For a table with no header: both positions are those of the first row that starts with a number
// and has more numbers than text. False if there is none.
bool table_find_first_numbers(RowReader *reader, const Source *source, TableLayout *layout);
