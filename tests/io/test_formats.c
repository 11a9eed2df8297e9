#include "io/arrays.h"
#include "io/csv/table.h"
#include "io/safetensors.h"
#include "io/text.h"
#include "tests/io/fixture.h"

static void a_heading_stays_one_cell_of_text(void **state) {
    IoFixture *fixture = *state;
    const char *const names[] = {"x", "diff(u, x)", "-u_x", "say \"a\"", "=1+1"};
    csv_write(begin_capture(fixture), &(NamedRows){names, 5, 1, (double[]){1, 2, 3, NAN, 0.1}});
    Source csv = end_capture(fixture);
    assert_string_equal(csv.text, "x,\"diff(u, x)\",\" -u_x\",\"say \"\"a\"\"\",\" =1+1\"\n"
                                  "1,2,3,nan,0.1\n");
    const Table *table = table_parse(&fixture->arena, &csv, &fixture->diagnostics);
    for (int i = 0; i < 5; i++)
        assert_int_equal(table_find_column(table, names[i]), i);
}

static void markup_and_invalid_bytes_are_escaped(void **state) {
    IoFixture *fixture = *state;
    text_write_markup(begin_capture(fixture), "<a b=\"ν\">&'\x01\xff\xed\xa0\x80\n");
    assert_string_equal(end_capture(fixture).text,
                        "&#60;a b=&#34;ν&#34;&#62;&#38;&#39;\ufffd\ufffd\ufffd\ufffd\ufffd\n");
    assert_string_equal(text_sanitise(&fixture->arena, "\033[2J\xffνab", 9, 7), " [2J\ufffdνa…");
}

// The test vectors of RFC 4648.
static void base64_pads_its_last_group(void **state) {
    static const char *const encoded[] = {"",         "Zg==",     "Zm8=",    "Zm9v",
                                          "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    for (size_t length = 0; length < COUNT_OF(encoded); length++) {
        text_write_base64(begin_capture(*state), (const unsigned char *)"foobar", length);
        assert_string_equal(end_capture(*state).text, encoded[length]);
    }
}

static Source write_example_tensors(IoFixture *fixture, int tensor_count) {
    const StoredTensor tensors[] = {
        {"text", STORED_U8, 1, {3}, .bytes = (const unsigned char *)"abc"},
        {"matrix", STORED_F64, 2, {2, 2}, .reals = (double[]){1, 2, 3, 4}},
        {"empty", STORED_F64, 1, {0}, .reals = nullptr},
    };
    Safetensors contents = {tensors, tensor_count, &(MetadataEntry){"key", "ν \"quoted\""},
                            .metadata_count = 1};
    assert_true(safetensors_write(begin_capture(fixture), &contents, &fixture->diagnostics));
    return end_capture(fixture);
}

static void tensors_are_read_as_written(void **state) {
    IoFixture *fixture = *state;
    Source bytes = write_example_tensors(fixture, 3);
    const Safetensors *read = safetensors_parse(&fixture->arena, &bytes, &fixture->diagnostics);
    assert_true(read->verified);
    assert_string_equal(safetensors_find_metadata(read, "key"), "ν \"quoted\"");
    assert_string_equal((const char *)safetensors_find_tensor(read, "text")->bytes, "abc");
    assert_near(safetensors_find_tensor(read, "matrix")->reals[3], 4, 0);
    assert_int_equal(stored_tensor_get_size(safetensors_find_tensor(read, "empty")), 0);
    assert_null(safetensors_find_tensor(read, "other"));
}

static void truncation_and_corruption_are_detected(void **state) {
    IoFixture *fixture = *state;
    Source original = write_example_tensors(fixture, 2);
    for (size_t at = 0; at < original.length; at++) {
        Source truncated = {"cut", arena_copy_string(&fixture->arena, original.text, at), at};
        assert_null(safetensors_parse(&fixture->arena, &truncated, &fixture->diagnostics));
        assert_contains(take_messages(fixture), "cut short");
        char *bytes = arena_copy_string(&fixture->arena, original.text, original.length);
        bytes[at] ^= 1;
        const Safetensors *read = safetensors_parse(
            &fixture->arena, &(Source){"changed", bytes, original.length}, &fixture->diagnostics);
        assert_true(!read || !read->verified);
        take_messages(fixture);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(a_heading_stays_one_cell_of_text),
        io_test(markup_and_invalid_bytes_are_escaped),
        io_test(base64_pads_its_last_group),
        io_test(tensors_are_read_as_written),
        io_test(truncation_and_corruption_are_detected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
