#include "sema/units.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <udunits2.h>

// UDUNITS-2 keeps its parser, status and message handler in global variables.
static pthread_mutex_t udunits_mutex = PTHREAD_MUTEX_INITIALIZER;

static ut_status visit_basic(const ut_unit *, void *) {
    return UT_SUCCESS;
}

static ut_status visit_product(const ut_unit *, int, const ut_unit *const *, const int *, void *) {
    return UT_SUCCESS;
}

static ut_status visit_timestamp(const ut_unit *, const ut_unit *, double, void *) {
    return UT_MEANINGLESS;
}

static ut_status visit_logarithmic(const ut_unit *, double, const ut_unit *, void *) {
    return UT_MEANINGLESS;
}

static ut_status visit_unit(const ut_unit *unit, UnitConversion *conversion);

static ut_status visit_galilean(const ut_unit *, double factor, const ut_unit *base, double offset,
                                void *conversion) {
    *(UnitConversion *)conversion = (UnitConversion){factor, offset};
    return visit_unit(base, conversion);
}

static ut_status visit_unit(const ut_unit *unit, UnitConversion *conversion) {
    ut_visitor visitor = {visit_basic, visit_product, visit_galilean, visit_timestamp,
                          visit_logarithmic};
    return ut_accept_visitor(unit, &visitor, conversion);
}

static const char *parse_unit(Arena *arena, UnitSystem *units, const char *text,
                              UnitConversion *conversion) {
    if (!units->system)
        units->system = ut_read_xml(nullptr);
    if (!units->system)
        return "cannot read the database of UDUNITS-2; install the package libudunits2-data";
    ut_unit *unit = ut_parse(units->system, text, UT_UTF8);
    if (!unit)
        return arena_format(
            arena, "`%s` is not a known unit; write it as in `mm`, `degC` or `W/(m^2*K)`", text);
    bool is_affine = visit_unit(unit, conversion) == UT_SUCCESS && isnormal(conversion->factor);
    ut_free(unit);
    return is_affine ? nullptr
                     : arena_format(arena, "the unit `%s` is not a multiple of an SI unit", text);
}

const char *units_find_conversion(Arena *arena, UnitSystem *units, const char *unit,
                                  UnitConversion *conversion) {
    enum { MAX_UNIT_LENGTH = 100 };
    *conversion = (UnitConversion){1, 0};
    unit += strspn(unit, " \t");
    size_t length = strlen(unit);
    while (length > 0 && strchr(" \t", unit[length - 1]))
        length--;
    if (length > MAX_UNIT_LENGTH)
        return arena_format(arena, "a unit has at most %d bytes", MAX_UNIT_LENGTH);
    const char *text = arena_copy_string(arena, unit, length);
    if (length == 0 || strcmp(text, "-") == 0)
        return nullptr;
    pthread_mutex_lock(&udunits_mutex);
    ut_error_message_handler handler = ut_set_error_message_handler(ut_ignore);
    const char *error =
        parse_unit(arena, units, strcmp(text, "deg") == 0 ? "degree" : text, conversion);
    ut_set_error_message_handler(handler);
    pthread_mutex_unlock(&udunits_mutex);
    return error;
}

void units_free(UnitSystem *units) {
    if (!units->system)
        return;
    pthread_mutex_lock(&udunits_mutex);
    ut_free_system(units->system);
    pthread_mutex_unlock(&udunits_mutex);
    units->system = nullptr;
}

// Dividing by the reciprocal rounds 9 mm to the same double as 0.009.
double units_convert(UnitConversion conversion, double value) {
    double divisor = round(1 / conversion.factor);
    bool is_reciprocal = divisor > 1 && fabs(divisor * conversion.factor - 1) < 1e-15;
    value += conversion.offset;
    return is_reciprocal ? value / divisor : value * conversion.factor;
}
