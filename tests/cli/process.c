#include "tests/cli/process.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 30, LAUNCHER_ARGUMENT_COUNT = 3, TIMEOUT_SECONDS = 60 };

static void redirect(int descriptor, const char *path, int flags) {
    int opened = open(path, flags, 0666);
    if (opened < 0 || dup2(opened, descriptor) < 0)
        _exit(126);
    close(opened);
}

static void exec_pdec(ProcessOptions options) {
    redirect(STDIN_FILENO, "stdin.txt", O_RDONLY);
    redirect(STDOUT_FILENO, "stdout.txt", O_WRONLY | O_CREAT | O_TRUNC);
    redirect(STDERR_FILENO, "stderr.txt", O_WRONLY | O_CREAT | O_TRUNC);
    if (options.terminal) {
        setsid();
        for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
            redirect(descriptor, options.terminal, O_RDWR);
    }
    if (options.max_file_size)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){options.max_file_size, options.max_file_size});
    setenv("HOME", ".", 1);
    setenv("TERM", "xterm", 1);
    setenv("OMP_NUM_THREADS", "1", 1);
    // A failed test must not leave it running.
    alarm(TIMEOUT_SECONDS);
    const char *arguments[MAX_ARGUMENTS] = {
        options.launcher, "-n", options.rank_count ? options.rank_count : "2", PDEC_COMMAND};
    for (int i = 0; options.arguments && options.arguments[i]; i++)
        arguments[LAUNCHER_ARGUMENT_COUNT + 1 + i] = options.arguments[i];
    const char **first = options.launcher ? arguments : arguments + LAUNCHER_ARGUMENT_COUNT;
    execv(*first, (char *const *)first);
    _exit(127);
}

pid_t start_process(ProcessOptions options) {
    write_text("stdin.txt", options.input ? options.input : "");
    pid_t process = fork();
    assert_true(process >= 0);
    if (process == 0)
        exec_pdec(options);
    return process;
}

ProcessResult wait_for_process(pid_t process) {
    int status = 0;
    assert_int_equal(waitpid(process, &status, 0), process);
    ProcessResult result = {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
                            read_bytes("stdout.txt").text, read_bytes("stderr.txt").text};
    assert_lacks(result.err, "Sanitizer");
    assert_lacks(result.err, "runtime error");
    return result;
}

ProcessResult expect_exit(int status, ProcessOptions options) {
    ProcessResult result = wait_for_process(start_process(options));
    if (result.status != status)
        fail_msg("exit status %d, not %d:\n%.900s", result.status, status, result.err);
    return result;
}

double get_json_number(const char *text, const char *object, const char *key) {
    json_t *json = json_loads(text, 0, nullptr);
    json_t *value = json_object_get(object ? json_object_get(json, object) : json, key);
    assert_true(json_is_number(value));
    double number = json_number_value(value);
    json_decref(json);
    return number;
}

void wait_for_file(const char *path) {
    for (int attempts = 0; !file_exists(path); attempts++) {
        assert_true(attempts < TIMEOUT_SECONDS * 1000);
        usleep(1000);
    }
}
