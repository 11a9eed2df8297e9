#include "model/history.h"

#include <math.h>
#include <string.h>

static double *get_row(const History *history, int row) {
    return history->rows + (size_t)row * (size_t)history->width;
}

History history_create(Arena *arena, int term_count, const History *earlier) {
    History history = {.width = HISTORY_TERMS + 2 * term_count, .stride = 1};
    history.rows = ARENA_ARRAY(arena, double, (size_t)history.width *MAX_HISTORY_ROWS);
    if (earlier && earlier->count > 0) {
        history.count = earlier->count;
        history.stride = earlier->stride;
        memcpy(history.rows, earlier->rows,
               (size_t)history.count * (size_t)history.width * sizeof(double));
    }
    return history;
}

static bool is_on_stride(const History *history, int row) {
    return row == 0 || fmod(get_row(history, row)[HISTORY_STEP], (double)history->stride) == 0;
}

// Drops every other row.
static void decimate(History *history) {
    history->stride *= 2;
    int kept = 0;
    for (int row = 0; row < history->count; row++)
        if (is_on_stride(history, row) && kept <= MAX_HISTORY_ROWS / 2)
            memmove(get_row(history, kept++), get_row(history, row),
                    (size_t)history->width * sizeof(double));
    history->count = kept;
}

void history_record(History *history, const Progress *progress) {
    // The latest step always has a row. The next step overwrites it unless it is a multiple of the
    // stride.
    if (history->count > 0 && !is_on_stride(history, history->count - 1))
        history->count--;
    if (history->count == MAX_HISTORY_ROWS)
        decimate(history);
    double *row = get_row(history, history->count++);
    row[HISTORY_STEP] = (double)progress->step;
    row[HISTORY_SECONDS] = progress->seconds;
    row[HISTORY_LOSS] = progress->loss;
    int term_count = (history->width - HISTORY_TERMS) / 2;
    for (int term = 0; term < term_count; term++) {
        row[HISTORY_TERMS + term] = progress->terms[term].loss;
        row[HISTORY_TERMS + term_count + term] = progress->terms[term].weight;
    }
}
