// The names of the output files, and the preservation of existing ones on failure.
#include "tests/backend/aot/objects.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *error_text(pdec_model *model, const char *path, const char *cpu) {
    assert_false(pdec_write_shared_object(model, path, &(pdec_object_options){.cpu = cpu},
                                          scratch_messages()));
    return take_messages();
}

static size_t count_files(const char *pattern) {
    glob_t found = {0};
    glob(pattern, 0, nullptr, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void a_name_must_suit_c(void **state) {
    (void)state;
    static const char *const paths[] = {"lib.so",  "libmy-model.so", "lib2d.so", "libheat",
                                        "libν.so", "liba b.so",      "liba.so/", "libheat.so.1"};
    pdec_model *model = compile_model(SINE_PROBLEM);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_contains(error_text(model, paths[i], nullptr), "it must be libNAME.so");
    assert_int_equal(count_files("*"), 0);
    pdec_model_free(model);
}

static void paths_are_escaped(void **state) {
    (void)state;
    assert_int_equal(mkdir("-o a,b $(c) 'd", 0700), 0);
    pdec_model *model = pdec_compile_text(SINE_PROBLEM, "a\n#error b ??\xff\\", nullptr, nullptr);
    assert_true(pdec_write_shared_object(model, "-o a,b $(c) 'd/Heat_2.so", nullptr, nullptr));
    const char *header = read_bytes("-o a,b $(c) 'd/Heat_2.h").text;
    assert_contains(header, "\n// The problem is a #error b __\uFFFD_.\n");
    assert_contains(header, "const char *Heat_2_describe(void);");
    assert_contains(header, "HEAT_2_TERMS = 2");
    pdec_model_free(model);
}

static void a_users_header_is_never_replaced(void **state) {
    (void)state;
    pdec_model *model = compile_model(SINE_PROBLEM);
    write_text("heat.h", "int mine;\n");
    assert_contains(error_text(model, "libheat.so", nullptr), "heat.h, which pdec did not write");
    assert_string_equal(read_bytes("heat.h").text, "int mine;\n");
    assert_false(file_exists("libheat.so"));
    pdec_model_free(model);
}

static void a_failure_leaves_the_earlier_files_and_no_others(void **state) {
    (void)state;
    assert_int_equal(mkdir("temporary", 0700), 0);
    setenv("TMPDIR", "temporary", true);
    pdec_model *model = compile_model(SINE_PROBLEM);
    assert_true(pdec_write_shared_object(model, "libheat.so", nullptr, nullptr));
    Source library = read_bytes("libheat.so"), header = read_bytes("heat.h");
    assert_true(pdec_set(model, "k=2", nullptr));

    assert_contains(error_text(model, "missing/libheat.so", nullptr), "No such file or directory");
    assert_contains(error_text(model, "libheat.so", "z80"), "unknown processor 'z80'");
#ifdef __x86_64__
    assert_contains(error_text(model, "libheat.so", "cortex-a72"), "name a C compiler for aarch64");
#endif
    setenv("PDEC_CC", "./missing", true);
    assert_contains(error_text(model, "libheat.so", nullptr), "cannot run './missing'");
    setenv("PDEC_CC", "false", true);
    assert_contains(error_text(model, "libheat.so", nullptr), "'false' could not link");
    unsetenv("PDEC_CC");
    unsetenv("TMPDIR");

    assert_true(bytes_equal(read_bytes("libheat.so"), library));
    assert_true(bytes_equal(read_bytes("heat.h"), header));
    assert_int_equal(count_files("temporary/*") + count_files(".pdec*"), 0);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        object_test(a_name_must_suit_c),
        object_test(paths_are_escaped),
        object_test(a_users_header_is_never_replaced),
        object_test(a_failure_leaves_the_earlier_files_and_no_others),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
