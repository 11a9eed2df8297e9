#include "repl.h"

#include "console.h"
#include "editor.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r\n"

typedef struct {
    pdec_session *session;
    pdec_messages *messages;
    int threads;
    bool quit;
    bool not_converged; // a :solve ran, but did not converge
    char *pending;      // the lines of an unfinished statement, or NULL
} Repl;

static pdec_model *get_complete_model(Repl *repl) {
    pdec_model *model = pdec_session_model(repl->session, repl->messages);
    if (model)
        configure_model(model, repl->threads);
    return model;
}

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

static char *unquote(char *path) {
    size_t length = strlen(path);
    if (length < 2 || path[0] != '"' || path[length - 1] != '"')
        return path;
    path[length - 1] = '\0';
    return path + 1;
}

static bool load_file(Repl *repl, char *path) {
    return pdec_session_load(repl->session, unquote(path), repl->messages);
}

static bool save_file(Repl *repl, char *path) {
    return pdec_session_save(repl->session, unquote(path), repl->messages);
}

static bool drop_statement(Repl *repl, char *name) {
    return pdec_session_drop(repl->session, name, repl->messages);
}

static bool emit_stage(Repl *repl, char *stage) {
    pdec_model *model = get_complete_model(repl);
    return model && pdec_emit(model, stage, nullptr, stdout, repl->messages);
}

static bool compile_object(Repl *repl, char *path) {
    pdec_model *model = get_complete_model(repl);
    return model && pdec_write_shared_object(model, unquote(path), nullptr, repl->messages);
}

// Cuts a last word, or a quoted path, that names a picture off the text. NULL if there is none.
static char *extract_picture_path(char *text) {
    size_t length = strlen(text);
    bool quoted = length > 0 && text[length - 1] == '"';
    const char *extension = strrchr(text, '.');
    if (!quoted &&
        !(extension && (strcasecmp(extension, ".png") == 0 || strcasecmp(extension, ".svg") == 0)))
        return nullptr;
    char *start = quoted ? strchr(text, '"') : text + length;
    while (!quoted && start > text && !strchr(BLANKS, start[-1]))
        start--;
    char *path = strdup(unquote(start));
    *start = '\0';
    return path;
}

static bool plot_expression(Repl *repl, char *text) {
    pdec_model *model = get_complete_model(repl);
    if (!model)
        return false;
    char *path = extract_picture_path(text);
    const char *expression = *trim(text) ? text : nullptr;
    TerminalSize size = get_terminal_size(stdout);
    bool drawn =
        path ? pdec_plot(model, expression, path, repl->messages)
             : pdec_plot_text(model, expression, size.columns, size.rows, stdout, repl->messages);
    free(path);
    return drawn;
}

static bool select_mode(Repl *repl, int mode) {
    pdec_model *model = get_complete_model(repl);
    return model && pdec_set_mode(model, mode, repl->messages);
}

static bool parse_and_select_mode(Repl *repl, char *text) {
    char *end = nullptr;
    long mode = strtol(text, &end, 10);
    if (!*end && mode >= 0 && mode <= INT_MAX)
        return select_mode(repl, (int)mode);
    fprintf(stderr, "error: :mode takes the number of a mode, not '%s'\n", text);
    return false;
}

static bool list_statements(Repl *repl) {
    pdec_session_list(repl->session, stdout);
    return true;
}

static bool check_problem(Repl *repl) {
    pdec_model *model = get_complete_model(repl);
    return model && pdec_check(model, stdout, repl->messages);
}

static bool solve_problem(Repl *repl, char *mode) {
    pdec_solve_options options = {.fresh = strcmp(mode, "fresh") == 0};
    if (*mode && !options.fresh) {
        fprintf(stderr, "error: :solve takes nothing or the word fresh, not '%s'\n", mode);
        return false;
    }
    pdec_model *model = get_complete_model(repl);
    if (!model || !pdec_check(model, nullptr, repl->messages))
        return false;
    show_messages(repl->messages);
    consume_signal();
    pdec_status status = solve_with_progress(model, options, false, repl->messages);
    show_messages(repl->messages);
    if (status != PDEC_FAILED)
        pdec_print_summary(model, stdout);
    repl->not_converged |= status == PDEC_NOT_CONVERGED;
    return status != PDEC_FAILED;
}

static bool reset_session(Repl *repl) {
    pdec_session_free(repl->session);
    repl->session = pdec_session_new();
    return true;
}

static bool request_quit(Repl *repl) {
    repl->quit = true;
    return true;
}

static bool print_commands(Repl *repl);

typedef struct {
    const char *name;
    const char *argument; // in brackets if it may be left out
    const char *help;
    bool (*with_argument)(Repl *repl, char *argument);
    bool (*without_argument)(Repl *repl);
} ReplCommand;

static const ReplCommand commands[] = {
    {":load", "FILE", "Read a problem (.pde) or a model in place of this one", load_file, nullptr},
    {":save", "FILE", "Write the problem (.pde) or the model (.safetensors)", save_file, nullptr},
    {":list", "", "Show the statements", nullptr, list_statements},
    {":drop", "LABEL", "Remove a term, such as left or bc 2, or a declaration", drop_statement,
     nullptr},
    {":check", "", "List the terms and check for errors", nullptr, check_problem},
    {":solve", "[fresh]", "Solve, from the current solution or from scratch; Ctrl-C stops",
     solve_problem, nullptr},
    {":reset", "", "Discard the problem and its solution", nullptr, reset_session},
    {":plot", "[EXPR] [FILE]", "Draw here, or into a .png or .svg file", plot_expression, nullptr},
    {":mode", "[K]", "Read mode K of an eigenproblem from now on; without K, the first",
     parse_and_select_mode, nullptr},
    {":emit", "ir|llvm|asm", "Print a stage of the compiler", emit_stage, nullptr},
    {":compile", "libNAME.so", "Write a shared object and its header", compile_object, nullptr},
    {":help", "", "Show this", nullptr, print_commands},
    {":quit", "", "Exit, as Ctrl-D does", nullptr, request_quit},
    {0},
};

static const char *get_command_name(int index) {
    return commands[index].name;
}

static bool print_commands(Repl *repl) {
    (void)repl;
    puts("Type statements as in a file. A declaration or labelled term replaces the earlier one\n"
         "of its name. An expression alone, such as diff(x^3, x) or u(0.5, 1), is printed.\n");
    for (const ReplCommand *command = commands; command->name; command++)
        printf("  %-8s %-14s %s\n", command->name, command->argument, command->help);
    return true;
}

// A comment starts at a # that follows a blank, outside quotes.
static void strip_comment(char *text) {
    bool quoted = false;
    for (char *at = text + 1; *at; at++) {
        quoted ^= *at == '"';
        if (*at == '#' && !quoted && strchr(BLANKS, at[-1])) {
            *at = '\0';
            return;
        }
    }
}

static bool run_command(Repl *repl, char *text) {
    strip_comment(text);
    const char *name = strsep(&text, BLANKS);
    char empty[] = "";
    char *argument = text ? trim(text) : empty;
    const ReplCommand *command = commands;
    while (command->name && strcmp(command->name, name) != 0)
        command++;
    if (!command->name) {
        fprintf(stderr, "error: there is no command '%s'; :help lists them\n", name);
        return false;
    }
    if (command->without_argument && !*argument)
        return command->without_argument(repl);
    if (command->with_argument && (*argument || command->argument[0] == '['))
        return command->with_argument(repl, argument);
    fprintf(stderr, "error: %s takes %s\n", name,
            command->without_argument ? "nothing" : command->argument);
    return false;
}

static void discard_pending(Repl *repl) {
    free(repl->pending);
    repl->pending = nullptr;
}

static void suggest_command(const char *text) {
    size_t length = strcspn(text, BLANKS);
    if (length == strlen("exit") && strncmp(text, "exit", length) == 0)
        text = "quit";
    for (const ReplCommand *command = commands; command->name; command++)
        if (strlen(command->name + 1) == length && strncmp(command->name + 1, text, length) == 0 &&
            !strchr(text, '='))
            fprintf(stderr, "note: the command is %s, with a colon\n", command->name);
}

static bool enter_pending(Repl *repl) {
    bool entered =
        !repl->pending || pdec_session_enter(repl->session, repl->pending, stdout, repl->messages);
    show_messages(repl->messages);
    if (!entered)
        suggest_command(repl->pending);
    discard_pending(repl);
    return entered;
}

static bool process_command(Repl *repl, const char *line) {
    bool done = enter_pending(repl);
    char *text = strdup(line);
    if (!text)
        abort();
    done = run_command(repl, text) && done;
    free(text);
    show_messages(repl->messages);
    return done;
}

static bool process_line(Repl *repl, const char *line) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    const char *colon = strchr(line, ':');
    if (colon && (size_t)(colon - line) == strspn(line, BLANKS))
        return process_command(repl, colon);
    char *joined = nullptr;
    if (asprintf(&joined, "%s%s", repl->pending ? repl->pending : "", line) < 0)
        abort();
    free(repl->pending);
    repl->pending = joined;
    return !pdec_text_is_complete(joined) || enter_pending(repl);
}

static void run_interactive(Repl *repl) {
    printf("pdec %s. Type a problem, then :solve. See :help.\n", pdec_version());
    catch_signal(SIGINT);
    Editor *editor = editor_open(&repl->session, get_command_name);
    while (!repl->quit) {
        consume_signal();
        const char *line = editor_read(editor, repl->pending != nullptr);
        if (line) {
            process_line(repl, line);
        } else {
            putchar('\n');
            discard_pending(repl);
            repl->quit = !consume_signal();
        }
    }
    editor_close(editor);
}

static bool run_script(Repl *repl) {
    bool ok = true;
    char *line = nullptr;
    size_t capacity = 0;
    for (ssize_t length; !repl->quit && (length = getline(&line, &capacity, stdin)) >= 0;) {
        if (strlen(line) < (size_t)length) {
            fputs("error: the input holds a NUL byte; it should be UTF-8 text\n", stderr);
            ok = false;
            break;
        }
        ok = process_line(repl, line) && ok;
    }
    free(line);
    return enter_pending(repl) && ok;
}

ExitStatus run_repl(const char *path, int threads, int mode) {
    Repl state = {
        .session = pdec_session_new(), .messages = pdec_messages_new(), .threads = threads};
    bool ok = !path || pdec_session_load(state.session, path, state.messages);
    ok = ok && (mode == 0 || select_mode(&state, mode));
    show_messages(state.messages);
    ExitStatus status = EXIT_DONE;
    if (isatty(STDIN_FILENO))
        run_interactive(&state);
    else if (!run_script(&state) || !ok)
        status = EXIT_FAILED;
    else if (state.not_converged)
        status = EXIT_NOT_CONVERGED;
    pdec_session_free(state.session);
    pdec_messages_free(state.messages);
    return status;
}
