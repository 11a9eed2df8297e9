// cmocka with the headers that it needs, and checks of doubles and of text.
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define assert_near(actual, expected, tolerance)                                                   \
    check_near(actual, expected, tolerance, #actual, __FILE__, __LINE__)

static inline void check_near(double actual, double expected, double tolerance, const char *text,
                              const char *file, int line) {
    if (!(fabs(actual - expected) <= tolerance)) {
        print_error("%s is %.17g, not %.17g within %.3g\n", text, actual, expected, tolerance);
        _fail(file, line);
    }
}

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)

static inline void check_contains(const char *text, const char *part, bool expected,
                                  const char *file, int line) {
    if ((strstr(text, part) != nullptr) != expected) {
        print_error("'%s' is %s:\n%.900s\n", part, expected ? "not in" : "in", text);
        _fail(file, line);
    }
}
