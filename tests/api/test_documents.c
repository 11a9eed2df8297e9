// Every whole program in the manual, and every example, passes `pdec check`.
#include "tests/api/scratch.h"

#include <glob.h>

static int failures;

static void check(pdec_model *model, const char *origin) {
    if (!model || !pdec_check(model, nullptr, scratch_messages())) {
        print_error("%s:\n%.900s", origin, take_messages());
        failures++;
    }
    pdec_messages_clear(scratch_messages());
    pdec_model_free(model);
}

// A block's paths are those of the examples. Returns the number of blocks.
static int check_blocks(const char *path) {
    static const char fence[] = "\n```pde\n";
    int count = 0;
    for (const char *at = read_bytes(path).text; (at = strstr(at, fence)); count++) {
        at += strlen(fence);
        const char *end = strstr(at, "\n```");
        assert_non_null(end);
        const char *text = arena_copy_string(scratch_arena(), at, (size_t)(end - at));
        check(
            pdec_compile_text(text, PDEC_SOURCE_DIR "/examples/block", nullptr, scratch_messages()),
            arena_format(scratch_arena(), "block %d of %s", count + 1, path));
    }
    return count;
}

static void the_manuals_programs_pass(void **state) {
    (void)state;
    glob_t pages = {0};
    glob(PDEC_SOURCE_DIR "/{README.md,docs/*.md}", GLOB_BRACE, nullptr, &pages);
    int blocks = 0;
    failures = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++)
        blocks += check_blocks(pages.gl_pathv[i]);
    globfree(&pages);
    assert_true(blocks > 0);
    assert_int_equal(failures, 0);
}

static void the_examples_pass(void **state) {
    (void)state;
    glob_t files = {0};
    assert_int_equal(glob(PDEC_SOURCE_DIR "/examples/*.pde", 0, nullptr, &files), 0);
    failures = 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        check(pdec_compile_file(files.gl_pathv[i], nullptr, scratch_messages()), files.gl_pathv[i]);
    globfree(&files);
    assert_int_equal(failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_manuals_programs_pass),
        scratch_test(the_examples_pass),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
