#include "editor.h"

#include <ctype.h>
#include <glob.h>
#include <histedit.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { HISTORY_LINES = 1000 };

struct Editor {
    EditLine *line;
    History *history;
    char *history_path; // or NULL
    pdec_session *const *session;
    CommandNames *commands;
    bool continued;
};

static Editor *get_editor(EditLine *line) {
    void *editor = nullptr;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *get_prompt(EditLine *line) {
    return get_editor(line)->continued ? "  ... " : "pdec> ";
}

// The completions of the word before the cursor.
typedef struct {
    char *prefix;
    char *common_prefix; // of all completions
    FILE *list;
    int count;
} Completions;

static bool is_continuation_byte(char byte) {
    return ((unsigned char)byte & 0xC0U) == 0x80U;
}

static void add_completion(Completions *completions, const char *word) {
    if (strncmp(word, completions->prefix, strlen(completions->prefix)) != 0)
        return;
    fprintf(completions->list, "%s  ", word);
    if (completions->count++ == 0) {
        completions->common_prefix = strdup(word);
        return;
    }
    size_t prefix_length = 0;
    while (word[prefix_length] && word[prefix_length] == completions->common_prefix[prefix_length])
        prefix_length++;
    while (prefix_length > 0 && is_continuation_byte(word[prefix_length]))
        prefix_length--;
    completions->common_prefix[prefix_length] = '\0';
}

static void add_path_completions(Completions *completions) {
    char *pattern = nullptr;
    if (asprintf(&pattern, "%s*", completions->prefix) < 0)
        return;
    glob_t matches = {0};
    if (glob(pattern, GLOB_MARK, nullptr, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            add_completion(completions, matches.gl_pathv[i]);
    globfree(&matches);
    free(pattern);
}

static bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80U;
}

// Where a path starts: after an open quote, or after a command that takes one. Else NULL.
static const char *find_path_start(const char *text) {
    const char *quote = nullptr;
    for (const char *at = text; *at; at++)
        if (*at == '"')
            quote = quote ? nullptr : at + 1;
    static const char *const path_commands[] = {":load ", ":save ", ":compile "};
    for (size_t i = 0; !quote && i < sizeof path_commands / sizeof *path_commands; i++)
        if (strncmp(text, path_commands[i], strlen(path_commands[i])) == 0)
            return text + strlen(path_commands[i]);
    return quote;
}

static void collect_completions(const Editor *editor, char *text, Completions *completions) {
    const char *path = find_path_start(text);
    if (path) {
        completions->prefix = text + (path - text);
        add_path_completions(completions);
    } else if (text[0] == ':' && !strchr(text, ' ')) {
        completions->prefix = text;
        for (int i = 0; editor->commands(i); i++)
            add_completion(completions, editor->commands(i));
    } else {
        completions->prefix = text + strlen(text);
        while (completions->prefix > text && is_name_byte(completions->prefix[-1]))
            completions->prefix--;
        for (int i = 0; pdec_session_name(*editor->session, i); i++)
            add_completion(completions, pdec_session_name(*editor->session, i));
    }
}

static unsigned char complete_word(EditLine *line, int key) {
    (void)key;
    const LineInfo *info = el_line(line);
    char *text = strndup(info->buffer, (size_t)(info->cursor - info->buffer));
    char *list = nullptr;
    size_t list_length = 0;
    Completions completions = {.list = open_memstream(&list, &list_length)};
    if (!text || !completions.list)
        abort();
    collect_completions(get_editor(line), text, &completions);
    fclose(completions.list);

    unsigned char result = CC_REFRESH_BEEP;
    size_t prefix = strlen(completions.prefix);
    if (completions.common_prefix && strlen(completions.common_prefix) > prefix) {
        el_insertstr(line, completions.common_prefix + prefix);
        result = CC_REFRESH;
    } else if (completions.count > 1) {
        printf("\n%s\n", list);
        result = CC_REDISPLAY;
    }
    free(completions.common_prefix);
    free(list);
    free(text);
    return result;
}

static unsigned char raise_interrupt(EditLine *line, int key) {
    (void)line;
    (void)key;
    raise(SIGINT);
    return CC_EOF;
}

static void open_history(Editor *editor) {
    HistEvent event;
    editor->history = history_init();
    history(editor->history, &event, H_SETSIZE, HISTORY_LINES);
    history(editor->history, &event, H_SETUNIQUE, 1);
    const char *home = getenv("HOME");
    if (!home || asprintf(&editor->history_path, "%s/.pdec_history", home) < 0)
        editor->history_path = nullptr;
    else
        history(editor->history, &event, H_LOAD, editor->history_path);
}

Editor *editor_open(pdec_session *const *session, CommandNames *commands) {
    Editor *editor = malloc(sizeof *editor);
    if (!editor)
        abort();
    *editor = (Editor){
        .line = el_init("pdec", stdin, stdout, stderr), .session = session, .commands = commands};
    open_history(editor);
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_PROMPT, get_prompt);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_set(editor->line, EL_SIGNAL, 1);
    el_set(editor->line, EL_HIST, history, editor->history);
    // el_set would leak its copies of these names.
    el_wset(editor->line, EL_ADDFN, L"complete", L"Complete a name, command or path",
            complete_word);
    el_wset(editor->line, EL_ADDFN, L"interrupt", L"Discard the statement", raise_interrupt);
    el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_source(editor->line, nullptr);
    // These follow ~/.editrc, since `bind -v` and `bind -e` reset all bindings. -a is vi's command
    // mode.
    el_set(editor->line, EL_BIND, "^I", "complete", nullptr);
    el_set(editor->line, EL_BIND, "^C", "interrupt", nullptr);
    el_set(editor->line, EL_BIND, "-a", "^C", "interrupt", nullptr);
    // While editing, Ctrl-C is read as a key, since a signal just before a read would not end it.
    el_set(editor->line, EL_SETTY, "-d", "-intr", nullptr);
    return editor;
}

void editor_close(Editor *editor) {
    HistEvent event;
    if (editor->history_path)
        history(editor->history, &event, H_SAVE, editor->history_path);
    el_end(editor->line);
    history_end(editor->history);
    free(editor->history_path);
    free(editor);
}

const char *editor_read(Editor *editor, bool continued) {
    editor->continued = continued;
    int length = 0;
    // Raw mode is set before the prompt, or a key typed just after it would be read in canonical
    // mode.
    el_set(editor->line, EL_PREP_TERM, 1);
    const char *text = el_gets(editor->line, &length);
    if (!text || length <= 0)
        return nullptr;
    HistEvent event;
    if (text[strspn(text, " \t\n")])
        history(editor->history, &event, H_ENTER, text);
    return text;
}
