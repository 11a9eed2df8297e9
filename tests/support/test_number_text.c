#include "support/random.h"
#include "support/text.h"
#include "tests/testing.h"

#include <float.h>
#include <stdlib.h>

static void numbers_are_short_where_they_can_be(void **state) {
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0.1, "0.1"},   {-0.0, "-0"},       {293.15, "293.15"}, {1e-4, "0.0001"},
                 {1e-5, "1e-5"}, {40000, "40000"},   {1e17, "1e17"},     {1e-300, "1e-300"},
                 {NAN, "nan"},   {-INFINITY, "-inf"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        NumberText number = number_text(cases[i].value);
        assert_int_equal(number.length, strlen(cases[i].text));
        assert_string_equal(number.text, cases[i].text);
    }
}

static void check_round_trip(double value) {
    NumberText number = number_text(value);
    if (!isnan(value) && strtod(number.text, nullptr) != value)
        fail_msg("%.17g is written %s", value, number.text);
}

static void numbers_read_back_to_the_same_bits(void **state) {
    (void)state;
    Random random = {1};
    for (int i = 0; i < 200000; i++) {
        uint64_t bits = random_bits(&random);
        double value = 0;
        memcpy(&value, &bits, sizeof value);
        check_round_trip(value);
    }
    for (int exponent = -1074; exponent <= 1023; exponent++) {
        const double edges[] = {ldexp(1, exponent), pow(10, trunc(exponent * 0.3))};
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            check_round_trip(edges[i]);
            check_round_trip(nextafter(edges[i], 0));
            check_round_trip(nextafter(edges[i], INFINITY));
        }
    }
    check_round_trip(DBL_MAX);
}

static void decimals_of_up_to_15_digits_are_printed_as_typed(void **state) {
    (void)state;
    Random random = {2};
    for (int i = 0; i < 20000; i++) {
        char typed[32];
        snprintf(typed, sizeof typed, "%.*g", 1 + i % DBL_DIG, 1 + 8 * random_uniform(&random));
        NumberText number = number_text(strtod(typed, nullptr));
        assert_string_equal(number.text, typed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_short_where_they_can_be),
        cmocka_unit_test(numbers_read_back_to_the_same_bits),
        cmocka_unit_test(decimals_of_up_to_15_digits_are_printed_as_typed),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
