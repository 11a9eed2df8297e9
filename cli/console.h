// What the command and the REPL show while they work.
#pragma once

#include <pdec.h>

// Prints the messages to standard error, and clears them.
void show_messages(pdec_messages *messages);

// Gives the model its threads, and the processor that PDEC_CPU names.
void configure_model(pdec_model *model, int threads);

typedef struct {
    int columns, rows;
} TerminalSize;

// 80 by 24 if the stream is no terminal.
TerminalSize get_terminal_size(FILE *stream);

// From now on the signal interrupts training, and does not end the process.
void catch_signal(int number);

// Whether a caught signal came since the last call.
bool consume_signal(void);

// pdec_solve, with its progress on standard error unless `quiet`. A caught signal interrupts it.
pdec_status solve_with_progress(pdec_model *model, pdec_solve_options options, bool quiet,
                                pdec_messages *messages);
