// Shortest round-trip formatting of doubles, about ten times as fast as printf.
#include "support/text.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Seventeen digits are found in long double, whose rounding errors then cannot change the double
// that they read back as.
static_assert(LDBL_MANT_DIG >= 64, "long double must be wider than double");

enum { DIGITS = 17 };

static long double power_of_ten(int exponent) {
    static const long double powers[] = {1e1L,  1e2L,  1e4L,   1e8L,  1e16L,
                                         1e32L, 1e64L, 1e128L, 1e256L};
    long double power = 1;
    for (int bit = 0, rest = exponent < 0 ? -exponent : exponent; rest > 0; bit++, rest >>= 1)
        if (rest & 1)
            power *= powers[bit];
    return exponent < 0 ? 1 / power : power;
}

// The value is digits[0].digits[1]... times ten to the exponent.
typedef struct {
    char digits[DIGITS];
    int count, exponent;
} Decimal;

// Whether digits * 10^exponent parses as `value`. With no decimal point, the locale has no effect.
static bool parses_as(uint64_t digits, int exponent, double value) {
    char text[40];
    snprintf(text, sizeof text, "%llue%d", (unsigned long long)digits, exponent);
    return strtod(text, nullptr) == value;
}

static Decimal to_decimal(double value) {
    int exponent = (int)floor(ilogb(value) * (M_LN2 / M_LN10));
    long double factor = power_of_ten(DIGITS - 1 - exponent);
    if (value * factor >= 1e17L) {
        factor /= 10;
        exponent++;
    }
    long double scaled = value * factor;
    // The gap to the next lower double. The gap above is the same, or double at a power of two.
    long double gap = (value - nextafter(value, 0)) * factor;
    long double upper_gap = value == ldexp(1, ilogb(value)) ? 2 * gap : gap;
    uint64_t integer = (uint64_t)llrintl(scaled);
    for (uint64_t unit = 100; unit > 1; unit /= 10) {
        uint64_t rounded = (integer + unit / 2) / unit * unit;
        long double distance = fabsl((long double)(int64_t)rounded - scaled);
        // Near half a gap the rounding error of `scaled` matters, so strtod decides.
        if (distance < 0.49L * gap ||
            (distance < 0.51L * upper_gap && parses_as(rounded, exponent - (DIGITS - 1), value))) {
            integer = rounded;
            break;
        }
    }
    if (integer >= 100000000000000000U) {
        integer /= 10;
        exponent++;
    }
    Decimal decimal = {.count = DIGITS, .exponent = exponent};
    for (int i = DIGITS; i-- > 0; integer /= 10)
        decimal.digits[i] = (char)('0' + integer % 10);
    while (decimal.count > 1 && decimal.digits[decimal.count - 1] == '0')
        decimal.count--;
    return decimal;
}

// Writes the digits with a point after the first `integer` of them, unless nothing follows it.
static char *write_digits(char *end, const Decimal *decimal, int integer) {
    end = mempcpy(end, decimal->digits, (size_t)integer);
    if (decimal->count <= integer)
        return end;
    *end++ = '.';
    return mempcpy(end, decimal->digits + integer, (size_t)(decimal->count - integer));
}

static char *write_exponent(char *end, int exponent) {
    int magnitude = abs(exponent);
    end = stpcpy(end, exponent < 0 ? "e-" : "e");
    if (magnitude >= 100)
        *end++ = (char)('0' + magnitude / 100);
    if (magnitude >= 10)
        *end++ = (char)('0' + magnitude / 10 % 10);
    *end++ = (char)('0' + magnitude % 10);
    return end;
}

static char *write_magnitude(char *end, double value) {
    if (value == 0 || isinf(value))
        return stpcpy(end, value == 0 ? "0" : "inf");
    Decimal decimal = to_decimal(value);
    if (decimal.exponent < -4 || (decimal.exponent >= DBL_DIG && decimal.exponent >= decimal.count))
        return write_exponent(write_digits(end, &decimal, 1), decimal.exponent);
    if (decimal.exponent >= 0)
        return write_digits(end, &decimal, decimal.exponent + 1);
    end = mempcpy(end, "0.000", (size_t)(1 - decimal.exponent));
    return mempcpy(end, decimal.digits, (size_t)decimal.count);
}

NumberText number_text(double value) {
    NumberText number = {0};
    char *end = isnan(value)
                    ? stpcpy(number.text, "nan")
                    : write_magnitude(stpcpy(number.text, signbit(value) ? "-" : ""), fabs(value));
    number.length = (int)(end - number.text);
    return number;
}
