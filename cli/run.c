#include "run.h"

#include "console.h"
#include "ranks.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

// The caller frees the result.
[[gnu::format(printf, 1, 2)]] static char *format_text(const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = nullptr;
    if (vasprintf(&text, format, values) < 0)
        abort();
    va_end(values);
    return text;
}

// The caller frees the result.
static char *get_output_path(const Arguments *arguments) {
    if (arguments->output)
        return format_text("%s", arguments->output);
    const char *name = basename(arguments->input);
    const char *dot = strrchr(name, '.');
    int stem = (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name));
    return format_text("%.*s.out", stem, name);
}

static bool write_results(pdec_model *model, pdec_folder *output_directory,
                          const Arguments *arguments, pdec_messages *messages) {
    bool written = pdec_folder_write(output_directory, model, messages);
    const char *path = pdec_folder_model_path(output_directory);
    show_messages(messages);
    FILE *stream = arguments->json ? stderr : stdout;
    pdec_print_summary(model, stream);
    if (path)
        fprintf(stream, "\nThe model is %s\n", path);
    if (path && pdec_model_status(model) == PDEC_INTERRUPTED)
        fputs("To continue, repeat the command with --resume.\n", stream);
    if (written && arguments->json)
        pdec_print_json(model, path, stdout);
    return written;
}

// NULL after reporting an error.
static pdec_folder *open_output_directory(pdec_model *model, const char *path,
                                          const Arguments *arguments, pdec_messages *messages) {
    pdec_folder *output_directory =
        pdec_check(model, nullptr, messages) ? pdec_folder_open(path, model, messages) : nullptr;
    if (output_directory && arguments->resume &&
        !pdec_folder_resume(output_directory, model, messages)) {
        pdec_folder_close(output_directory);
        return nullptr;
    }
    return output_directory;
}

// Whether there is a solution to write.
static bool solve_model(pdec_model *model, bool drops_guess, pdec_folder *output_directory,
                        const Arguments *arguments, pdec_messages *messages) {
    pdec_status status = pdec_model_status(model);
    if (ranks_count_true(status != PDEC_UNSOLVED && status != PDEC_INTERRUPTED) > 0)
        return true;
    catch_signal(SIGINT);
    catch_signal(SIGTERM);
    catch_signal(SIGHUP);
    // The run must survive the exit of a process that reads its progress.
    signal(SIGPIPE, SIG_IGN);
    pdec_solve_options options = {
        .folder = output_directory,
        .checkpoint_seconds = arguments->checkpoint_seconds,
        .cluster = ranks_get_cluster(),
        .fresh = ranks_count_true(drops_guess && status == PDEC_UNSOLVED && ranks_is_root()) > 0};
    bool failed = solve_with_progress(model, options, !output_directory, messages) == PDEC_FAILED;
    ranks_synchronise(failed, messages);
    return !failed;
}

// Whether every rank is ready. A non-root rank prints only an error that the root does not have.
static bool all_ranks_ready(bool ready, pdec_messages *messages) {
    bool root_is_ready = ranks_count_true(ready && ranks_is_root()) > 0;
    if (ranks_is_root() || (root_is_ready && !ready))
        show_messages(messages);
    return ranks_count_true(!ready) == 0;
}

static ExitStatus to_exit_status(pdec_status status) {
    return status == PDEC_CONVERGED || status == PDEC_FINISHED ? EXIT_DONE : EXIT_NOT_CONVERGED;
}

// Every rank solves. Only the root has the output directory, and it alone prints and writes.
// Returns the root's result on every rank.
static ExitStatus run_into_directory(pdec_model *model, const char *path, bool drops_guess,
                                     const Arguments *arguments, pdec_messages *messages) {
    pdec_folder *output_directory =
        ranks_is_root() ? open_output_directory(model, path, arguments, messages) : nullptr;
    ExitStatus status = EXIT_FAILED;
    if (all_ranks_ready(output_directory || !ranks_is_root(), messages) &&
        solve_model(model, drops_guess, output_directory, arguments, messages) &&
        output_directory && write_results(model, output_directory, arguments, messages))
        status = to_exit_status(pdec_model_status(model));
    pdec_folder_close(output_directory);
    if (ranks_count_true(status == EXIT_DONE) > 0)
        return EXIT_DONE;
    return ranks_count_true(status == EXIT_NOT_CONVERGED) > 0 ? EXIT_NOT_CONVERGED : EXIT_FAILED;
}

// The override of one value of the sweep, which also names its subdirectory. The caller frees it.
static char *format_sweep_override(const SweepArgument *sweep, int index) {
    return format_text("%s=%.15g", sweep->name, sweep->values[index]);
}

// Solves for one value of the sweep, and adds its row to `table`, which only the root has.
static ExitStatus run_sweep_value(pdec_model *model, const char *path, int index, bool drops_guess,
                                  pdec_sweep *table, const Arguments *arguments,
                                  pdec_messages *messages) {
    char *override = format_sweep_override(&arguments->sweep, index);
    char *subdirectory = format_text("%s/%s", path, override);
    double value = strtod(override + strlen(arguments->sweep.name) + 1, nullptr);
    if (ranks_is_root())
        fprintf(arguments->json ? stderr : stdout, "%s# %s\n", index ? "\n" : "", override);
    ExitStatus status = EXIT_FAILED;
    if (all_ranks_ready(index == 0 || pdec_set(model, override, messages), messages))
        status = run_into_directory(model, subdirectory, drops_guess, arguments, messages);
    if (status != EXIT_FAILED &&
        !all_ranks_ready(!table || pdec_sweep_add(table, value, model, messages), messages))
        status = EXIT_FAILED;
    free(override);
    free(subdirectory);
    return status;
}

// Each solve starts from the one before, unless that did not converge.
static ExitStatus run_sweep(pdec_model *model, const char *path, const Arguments *arguments,
                            pdec_messages *messages) {
    const SweepArgument *sweep = &arguments->sweep;
    pdec_sweep *table =
        ranks_is_root() ? pdec_sweep_open(path, sweep->name, model, messages) : nullptr;
    ExitStatus status =
        all_ranks_ready(table || !ranks_is_root(), messages) ? EXIT_DONE : EXIT_FAILED;
    ExitStatus last = EXIT_DONE;
    for (int i = 0; i < sweep->count && status != EXIT_FAILED; i++) {
        if (i > 0 && ranks_count_true(consume_signal() ||
                                      pdec_model_status(model) == PDEC_INTERRUPTED) > 0) {
            status = EXIT_NOT_CONVERGED;
            break;
        }
        last = run_sweep_value(model, path, i, last != EXIT_DONE, table, arguments, messages);
        status = last == EXIT_DONE ? status : last;
    }
    pdec_sweep_close(table);
    return status;
}

// A sweep's first value is set before the first guess is checked against the problem.
static bool prepare_model(pdec_model *model, const Arguments *arguments, pdec_messages *messages) {
    char *override =
        arguments->sweep.count > 0 ? format_sweep_override(&arguments->sweep, 0) : nullptr;
    bool prepared = !override || pdec_set(model, override, messages);
    free(override);
    if (!prepared || !arguments->initial_model)
        return prepared;
    pdec_model *source = pdec_load(arguments->initial_model, messages);
    prepared = source && pdec_set_first_guess(model, source, messages);
    pdec_model_free(source);
    return prepared;
}

static ExitStatus run_on_each_rank(const Arguments *arguments, pdec_messages *messages) {
    pdec_model *model = pdec_compile_file(arguments->input, arguments->overrides, messages);
    int threads = ranks_get_thread_count();
    if (model)
        configure_model(model, arguments->threads ? arguments->threads : threads);
    char *path = get_output_path(arguments);
    ExitStatus status = EXIT_FAILED;
    if (all_ranks_ready(model && prepare_model(model, arguments, messages), messages))
        status = arguments->sweep.count > 0
                     ? run_sweep(model, path, arguments, messages)
                     : run_into_directory(model, path, false, arguments, messages);
    if (ranks_is_root())
        show_messages(messages);
    pdec_messages_clear(messages);
    free(path);
    pdec_model_free(model);
    return ranks_is_root() ? status : EXIT_DONE;
}

ExitStatus run_problem(const Arguments *arguments, pdec_messages *messages) {
    if (!ranks_start())
        return EXIT_FAILED;
    ExitStatus status = run_on_each_rank(arguments, messages);
    ranks_finish();
    return status;
}
