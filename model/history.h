// A run's losses and weights, decimated so that their size is bounded.
#pragma once

#include "model/model.h"

// Allocates MAX_HISTORY_ROWS rows, and copies those of `earlier` unless it is nullptr.
History history_create(Arena *arena, int term_count, const History *earlier);

void history_record(History *history, const Progress *progress);
