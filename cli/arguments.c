#include "arguments.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024, MAX_SWEEP_VALUES = 10000 };

static const struct option options[] = {
    {"output", required_argument, nullptr, 'o'},
    {"set", required_argument, nullptr, 's'},
    {"threads", required_argument, nullptr, 't'},
    {"resume", no_argument, nullptr, 'r'},
    {"checkpoint", required_argument, nullptr, 'k'},
    {"init", required_argument, nullptr, 'i'},
    {"sweep", required_argument, nullptr, 'w'},
    {"json", no_argument, nullptr, 'j'},
    {"at", required_argument, nullptr, 'a'},
    {"grid", required_argument, nullptr, 'g'},
    {"expr", required_argument, nullptr, 'x'},
    {"mode", required_argument, nullptr, 'm'},
    {"emit", required_argument, nullptr, 'e'},
    {"cpu", required_argument, nullptr, 'c'},
    {"train", no_argument, nullptr, 'T'},
    {"help", no_argument, nullptr, 'h'},
    {nullptr, 0, nullptr, 0},
};

static const struct {
    const char *name;
    const char *input;   // what it needs, or NULL
    const char *options; // the letters above that it takes
} commands[] = {
    [COMMAND_RUN] = {"run", "a .pde file", "ostrkjiw"},
    [COMMAND_CHECK] = {"check", "a .pde file", "stj"},
    [COMMAND_EVAL] = {"eval", "a model", "otagxm"},
    [COMMAND_PLOT] = {"plot", "a model", "otxm"},
    [COMMAND_COMPILE] = {"compile", "a .pde file or a model", "ostecT"},
    [COMMAND_REPL] = {"repl", nullptr, "tm"},
    [COMMAND_HELP] = {"--help", nullptr, ""},
    [COMMAND_VERSION] = {"--version", nullptr, ""},
};

void print_help(FILE *stream) {
    fputs("pdec compiles a PDE problem and solves it on polynomial patches or with a neural "
          "network.\n"
          "\n"
          "  pdec run FILE [-o DIR] [--set K=V]... [--threads N] [--resume] [--json]\n"
          "           [--init MODEL] [--sweep K=FIRST:LAST:COUNT | --sweep K=V,V,...]\n"
          "      Solve, and write the model and results into DIR (default: FILE's stem + .out).\n"
          "  pdec check FILE [--set K=V]... [--json]\n"
          "      List the terms and check for errors, without solving.\n"
          "  pdec eval MODEL [--at POINTS | --grid N] [--expr EXPR]... [--mode K] [-o OUT]\n"
          "      Print values as CSV, or write them to OUT (.csv, .npy, .vtu or .pvd).\n"
          "  pdec plot MODEL [--expr EXPR] [--mode K] -o OUT\n"
          "      Draw a picture (.png or .svg).\n"
          "  pdec compile (FILE | MODEL) -o libNAME.so [--cpu NAME] [--train]\n"
          "      Write a shared object, and NAME.h beside it.\n"
          "  pdec compile FILE --emit (ir | llvm | asm)\n"
          "      Print a stage of the compiler.\n"
          "  pdec [repl [FILE] [--mode K]]\n"
          "      Type a problem line by line, or pipe it in.\n"
          "\n"
          "  --set K=V        Override a param (nu=0.02) or a setting (adam.steps=100).\n"
          "  --threads N      Use N threads (default: every core).\n"
          "  --resume         Continue from the checkpoint in DIR.\n"
          "  --checkpoint S   Save a checkpoint every S seconds (default: 5).\n"
          "  --init MODEL     Start from the solution of an earlier run.\n"
          "  --sweep K=...    Solve for each value of a param, and tabulate the outputs.\n"
          "  --mode K         Read mode K of an eigenproblem (default: 1).\n"
          "  --json           Print run's summary, or check's messages, as JSON.\n"
          "  --help, --version\n"
          "\n"
          "MODEL is a model.safetensors file, or the output directory of a run.\n"
          "Exit status: 0 done, 1 failed, 2 usage error, 3 not converged or interrupted.\n",
          stream);
}

__attribute__((format(printf, 1, 2))) static bool report_usage_error(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fputs("pdec: error: ", stderr);
    vfprintf(stderr, format, values);
    fputs("\nTry 'pdec --help'.\n", stderr);
    va_end(values);
    return false;
}

static bool parse_count(const char *option, const char *text, int min, int max, int *count) {
    char *end = nullptr;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < min || value > max)
        return report_usage_error("%s takes an integer from %d to %d, not '%s'", option, min, max,
                                  text);
    *count = (int)value;
    return true;
}

static bool parse_seconds(const char *text, double *seconds) {
    char *end = nullptr;
    *seconds = strtod(text, &end);
    return (!*end && *seconds > 0) ||
           report_usage_error("--checkpoint takes a positive number of seconds, not '%s'", text);
}

// Reads finite numbers up to the end of the text. Returns their count, or 0.
static int parse_numbers(const char *text, char separator, double values[static MAX_SWEEP_VALUES]) {
    for (int count = 0; count < MAX_SWEEP_VALUES; text++) {
        char *end = nullptr;
        values[count] = strtod(text, &end);
        if (end == text || !isfinite(values[count++]) || (*end && *end != separator))
            return 0;
        if (!*end)
            return count;
        text = end;
    }
    return 0;
}

static bool parse_sweep(const char *text, SweepArgument *sweep) {
    if (sweep->name)
        return report_usage_error("--sweep can be given only once");
    size_t length = strcspn(text, "=/");
    sweep->name = strndup(text, length);
    sweep->values = calloc(MAX_SWEEP_VALUES, sizeof(double));
    if (!sweep->name || !sweep->values)
        abort();
    bool is_range = strchr(text, ':');
    if (length > 0 && text[length] == '=')
        sweep->count = parse_numbers(text + length + 1, is_range ? ':' : ',', sweep->values);
    double first = sweep->values[0], last = sweep->values[1], count = sweep->values[2];
    if (sweep->count == 0 || (is_range && (sweep->count != 3 || count < 2 ||
                                           count > MAX_SWEEP_VALUES || count != floor(count))))
        return report_usage_error("--sweep takes NAME=FIRST:LAST:COUNT with a COUNT from 2 to %d, "
                                  "or NAME=VALUE,VALUE,..., not '%s'",
                                  MAX_SWEEP_VALUES, text);
    if (is_range)
        sweep->count = (int)count;
    for (int i = 0; is_range && i < sweep->count; i++)
        sweep->values[i] = (first * (count - 1 - i) + last * i) / (count - 1);
    return true;
}

static void append(const char **list, const char *item) {
    while (*list)
        list++;
    *list = item;
}

static bool apply_option(Arguments *arguments, int letter, const char *value) {
    switch (letter) {
    case 'o':
        arguments->output = value;
        return *value || report_usage_error("-o takes a path, not an empty string");
    case 's':
        append(arguments->overrides, value);
        return strchr(value, '=') || report_usage_error("--set takes KEY=VALUE, not '%s'", value);
    case 't':
        return parse_count("--threads", value, 1, MAX_THREADS, &arguments->threads);
    case 'g':
        return parse_count("--grid", value, 2, INT_MAX, &arguments->grid);
    case 'm':
        return parse_count("--mode", value, 1, INT_MAX, &arguments->mode);
    case 'k':
        return parse_seconds(value, &arguments->checkpoint_seconds);
    case 'e':
        arguments->emit = value;
        return strcmp(value, "ir") == 0 || strcmp(value, "llvm") == 0 ||
               strcmp(value, "asm") == 0 ||
               report_usage_error("--emit takes ir, llvm or asm, not '%s'", value);
    case 'w':
        return parse_sweep(value, &arguments->sweep);
    case 'i':
        arguments->initial_model = value;
        break;
    case 'x':
        append(arguments->expressions, value);
        break;
    case 'a':
        arguments->points = value;
        break;
    case 'c':
        arguments->cpu = value;
        break;
    default:
        arguments->resume |= letter == 'r';
        arguments->json |= letter == 'j';
        arguments->train |= letter == 'T';
    }
    return true;
}

static const char *get_option_name(int letter) {
    const struct option *option = options;
    while (option->val != letter)
        option++;
    return option->name;
}

// `argv` starts at the command's name.
static bool parse_options(Arguments *arguments, int count, char **argv) {
    const char *name = commands[arguments->command].name;
    for (int letter; (letter = getopt_long(count, argv, ":o:h", options, nullptr)) != -1;) {
        if (letter == 'h') {
            arguments->command = COMMAND_HELP;
            return true;
        }
        if (letter == ':')
            return report_usage_error("%s needs a value", argv[optind - 1]);
        if (letter == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
            return report_usage_error("unknown option '-%c'", optopt);
        if (letter == '?')
            return report_usage_error("unknown option '%s'", argv[optind - 1]);
        if (!strchr(commands[arguments->command].options, letter))
            return report_usage_error("'pdec %s' does not take --%s", name,
                                      get_option_name(letter));
        if (!apply_option(arguments, letter, optarg))
            return false;
    }
    if (count - optind > 1)
        return report_usage_error("'pdec %s' takes one file, but '%s' follows '%s'", name,
                                  argv[optind + 1], argv[optind]);
    arguments->input = argv[optind];
    const char *required_input = commands[arguments->command].input;
    return arguments->input || !required_input ||
           report_usage_error("'pdec %s' needs %s", name, required_input);
}

static bool check_combination(const Arguments *arguments) {
    switch (arguments->command) {
    case COMMAND_EVAL:
        if (arguments->points && arguments->grid)
            return report_usage_error("'pdec eval' takes either --at POINTS or --grid N");
        return arguments->points || arguments->grid || arguments->expressions[0] ||
               report_usage_error(
                   "'pdec eval' needs either --at POINTS or --grid N, or a constant --expr");
    case COMMAND_PLOT:
        if (arguments->expressions[0] && arguments->expressions[1])
            return report_usage_error("'pdec plot' takes one --expr");
        return arguments->output ||
               report_usage_error("'pdec plot' needs -o OUT.png or -o OUT.svg");
    case COMMAND_COMPILE:
        if (arguments->emit && arguments->train)
            return report_usage_error("--train goes with -o libNAME.so, not with --emit");
        return !arguments->output != !arguments->emit ||
               report_usage_error("'pdec compile' needs either -o libNAME.so or --emit STAGE");
    default:
        return true;
    }
}

static bool parse_command(Arguments *arguments, const char *word) {
    if (strcmp(word, "help") == 0 || strcmp(word, "-h") == 0)
        word = commands[COMMAND_HELP].name;
    for (Command command = 0; command <= COMMAND_VERSION; command++)
        if (strcmp(word, commands[command].name) == 0) {
            arguments->command = command;
            return true;
        }
    if (strstr(word, ".pde"))
        return report_usage_error("to solve that file, use 'pdec run %s'", word);
    return report_usage_error("'%s' is not one of run, check, eval, plot, compile and repl", word);
}

bool arguments_parse(Arguments *arguments, int count, char **argv) {
    *arguments = (Arguments){
        .command = COMMAND_REPL,
        .overrides = (const char **)calloc((size_t)count + 1, sizeof(char *)),
        .expressions = (const char **)calloc((size_t)count + 1, sizeof(char *)),
    };
    if (!arguments->overrides || !arguments->expressions)
        abort();
    return count < 2 ||
           (parse_command(arguments, argv[1]) && parse_options(arguments, count - 1, argv + 1) &&
            check_combination(arguments));
}

void arguments_free(Arguments *arguments) {
    free(arguments->sweep.name);
    free(arguments->sweep.values);
    free((void *)arguments->overrides);
    free((void *)arguments->expressions);
}
