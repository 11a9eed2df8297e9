#include "affinity.h"
#include "arguments.h"
#include "console.h"
#include "repl.h"
#include "run.h"

#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>

static bool evaluate_model(pdec_model *model, const Arguments *arguments, pdec_messages *messages) {
    pdec_table_options options = {.points_path = arguments->points,
                                  .grid = arguments->grid,
                                  .expressions = arguments->expressions,
                                  .path = arguments->output,
                                  .stream = stdout};
    return pdec_tabulate(model, &options, messages);
}

static bool compile_model(pdec_model *model, const Arguments *arguments, pdec_messages *messages) {
    if (arguments->emit)
        return pdec_emit(model, arguments->emit, arguments->cpu, stdout, messages);
    pdec_object_options options = {.cpu = arguments->cpu, .train = arguments->train};
    return pdec_write_shared_object(model, arguments->output, &options, messages);
}

static bool run_model_command(pdec_model *model, const Arguments *arguments,
                              pdec_messages *messages) {
    configure_model(model, arguments->threads);
    if (!pdec_set_mode(model, arguments->mode, messages))
        return false;
    switch (arguments->command) {
    case COMMAND_CHECK:
        return pdec_check(model, arguments->json ? nullptr : stdout, messages);
    case COMMAND_EVAL:
        return evaluate_model(model, arguments, messages);
    case COMMAND_PLOT:
        return pdec_plot(model, arguments->expressions[0], arguments->output, messages);
    default:
        return compile_model(model, arguments, messages);
    }
}

static pdec_model *open_input(const Arguments *arguments, pdec_messages *messages) {
    switch (arguments->command) {
    case COMMAND_EVAL:
    case COMMAND_PLOT:
        return pdec_load(arguments->input, messages);
    case COMMAND_COMPILE:
        return pdec_open(arguments->input, arguments->overrides, messages);
    default:
        return pdec_compile_file(arguments->input, arguments->overrides, messages);
    }
}

static ExitStatus dispatch_command(const Arguments *arguments, pdec_messages *messages) {
    switch (arguments->command) {
    case COMMAND_HELP:
        print_help(stdout);
        return EXIT_DONE;
    case COMMAND_VERSION:
        printf("pdec %s\n", pdec_version());
        return EXIT_DONE;
    case COMMAND_REPL:
        return run_repl(arguments->input, arguments->threads, arguments->mode);
    case COMMAND_RUN:
        return run_problem(arguments, messages);
    default:
        break;
    }
    pdec_model *model = open_input(arguments, messages);
    bool done = model && run_model_command(model, arguments, messages);
    if (arguments->json) {
        printf("{\"valid\": %s, \"messages\": ", done ? "true" : "false");
        pdec_messages_print_json(messages, stdout);
        puts("}");
    } else {
        show_messages(messages);
    }
    pdec_model_free(model);
    return done ? EXIT_DONE : EXIT_FAILED;
}

int main(int argc, char **argv) {
    affinity_restore();
    // libedit drops non-ASCII input in the C locale, and problems are UTF-8 in any locale.
    setlocale(LC_CTYPE, "C.UTF-8");
    // A file that passes the size limit is then an error to report, like a full disk.
    signal(SIGXFSZ, SIG_IGN);
    // The solvers free and allocate large matrices in turn, and faulting pages in again is slow.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    pdec_messages *messages = pdec_messages_new();
    Arguments arguments;
    ExitStatus status = arguments_parse(&arguments, argc, argv)
                            ? dispatch_command(&arguments, messages)
                            : EXIT_USAGE;
    arguments_free(&arguments);
    pdec_messages_free(messages);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status != EXIT_FAILED) {
        fprintf(stderr, "pdec: error: cannot write to standard output: %s\n", strerror(errno));
        return EXIT_FAILED;
    }
    return (int)status;
}
