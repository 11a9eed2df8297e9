#include "console.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_CELLS = 20, MAX_TERM_LINES = 12 };

static const double redraw_seconds = 0.1;
static const double first_line_seconds = 2, max_line_interval = 600;

// The handler may run on any thread.
static atomic_bool signalled;

void show_messages(pdec_messages *messages) {
    fflush(stdout);
    pdec_messages_print(messages, stderr);
    pdec_messages_clear(messages);
}

void configure_model(pdec_model *model, int threads) {
    pdec_set_threads(model, threads);
    pdec_set_cpu(model, getenv("PDEC_CPU"));
}

TerminalSize get_terminal_size(FILE *stream) {
    struct winsize size = {0};
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
        return (TerminalSize){80, 24};
    return (TerminalSize){size.ws_col, size.ws_row};
}

static void record_signal(int number) {
    (void)number;
    signalled = true;
}

void catch_signal(int number) {
    struct sigaction previous;
    sigaction(number, nullptr, &previous);
    bool under_nohup = number == SIGHUP && previous.sa_handler == SIG_IGN;
    if (!under_nohup)
        sigaction(number, &(struct sigaction){.sa_handler = record_signal}, nullptr);
}

bool consume_signal(void) {
    return atomic_exchange(&signalled, false);
}

typedef struct {
    bool terminal;
    double next_seconds; // when to show progress again
    int lines;           // drawn on the terminal
} Display;

static void print_duration(double seconds) {
    double minutes = floor(seconds / 60);
    if (minutes < 2)
        fprintf(stderr, "%.0f s", seconds);
    else if (minutes < 120)
        fprintf(stderr, "%.0f min", minutes);
    else
        fprintf(stderr, "%.1f h", minutes / 60);
}

static void print_state(const pdec_progress *progress) {
    fprintf(stderr, "%s step %ld, loss %.2e, ", progress->stage, progress->step, progress->loss);
    print_duration(progress->seconds);
    if (!isfinite(progress->seconds_left))
        return;
    fputs(", about ", stderr);
    print_duration(ceil(progress->seconds_left));
    fputs(" left", stderr);
}

static void draw_bar(const pdec_progress *progress) {
    double fraction = fmin(fmax(progress->fraction, 0), 1);
    fputc('[', stderr);
    for (int cell = 0; cell < BAR_CELLS; cell++)
        fputc(cell < (int)(fraction * BAR_CELLS) ? '#' : '.', stderr);
    fputs("] ", stderr);
    print_state(progress);
    fputs("\033[K\n", stderr);
}

static void move_to_top(const Display *display) {
    if (display->lines > 0)
        fprintf(stderr, "\r\033[%dA", display->lines);
}

// Wrapping is off meanwhile, so that a narrow terminal does not add lines.
static void redraw_progress(Display *display, const pdec_progress *progress) {
    int max_term_lines = (int)fmin(fmax(get_terminal_size(stderr).rows - 2, 0), MAX_TERM_LINES);
    int shown = progress->term_count < max_term_lines ? progress->term_count : max_term_lines;
    move_to_top(display);
    fputs("\033[?7l", stderr);
    draw_bar(progress);
    for (const pdec_term_progress *term = progress->terms; term < progress->terms + shown; term++)
        fprintf(stderr, "  loss %.2e  weight %.2e  %s\033[K\n", term->loss, term->weight,
                term->label);
    fputs("\033[?7h", stderr);
    display->lines = 1 + shown;
}

static bool show_progress(const pdec_progress *progress, void *context) {
    Display *display = context;
    if (progress->seconds >= display->next_seconds) {
        if (display->terminal) {
            redraw_progress(display, progress);
            display->next_seconds = progress->seconds + redraw_seconds;
        } else {
            print_state(progress);
            fputc('\n', stderr);
            display->next_seconds = progress->seconds + fmin(progress->seconds, max_line_interval);
        }
    }
    return !signalled;
}

pdec_status solve_with_progress(pdec_model *model, pdec_solve_options options, bool quiet,
                                pdec_messages *messages) {
    const char *kind = getenv("TERM");
    Display display = {.terminal = isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0)};
    display.next_seconds = display.terminal ? redraw_seconds : first_line_seconds;
    if (quiet)
        display.next_seconds = INFINITY;
    options.progress = show_progress;
    options.context = &display;
    pdec_status status = pdec_solve(model, &options, messages);
    if (display.lines > 0) {
        move_to_top(&display);
        fputs("\033[J", stderr);
    }
    consume_signal();
    return status;
}
