#include "io/plot/scales.h"

#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Larger values count as not finite, so that the difference of two never overflows.
static const double largest = 1e300, smallest = 1e-300;

static Colour colour_from_rgb(uint32_t code) {
    return (Colour){(uint8_t)(code >> 16), (uint8_t)(code >> 8), (uint8_t)code};
}

// Okabe and Ito's colours, which the colour-blind can tell apart, then some of Paul Tol's.
Colour curve_colour(int index) {
    static const uint32_t codes[CURVE_COLOURS] = {0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00,
                                                  0x56b4e9, 0x332288, 0x999933, 0x882255, 0x888888};
    return colour_from_rgb(index < 0 ? 0 : codes[(size_t)index % COUNT_OF(codes)]);
}

static bool is_representable(Scale scale, double value) {
    return fabs(value) < largest && (!scale.logarithmic || value > smallest);
}

static void include_values(Scale *scale, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!is_representable(*scale, values[i]))
            continue;
        scale->low = values[i] < scale->low ? values[i] : scale->low;
        scale->high = values[i] > scale->high ? values[i] : scale->high;
    }
}

// Adds a margin, and gives a nonzero range to an empty or constant scale.
static Scale pad_scale(Scale scale, double margin) {
    if (scale.low > scale.high)
        scale.low = scale.high = scale.logarithmic;
    if (scale.logarithmic) {
        scale.low = pow(10, floor(log10(scale.low) - 0.01));
        scale.high = pow(10, ceil(log10(scale.high) + 0.01));
        return scale;
    }
    double size = fmax(fabs(scale.low), fabs(scale.high)), span = scale.high - scale.low;
    double extra = margin * span;
    if (size < smallest)
        extra = 1;
    else if (span <= 1e-12 * size)
        extra = 0.05 * size;
    scale.low -= extra;
    scale.high += extra;
    return scale;
}

static Scale fit_curves(const Panel *panel, Scale scale, bool vertical) {
    if (scale.low != scale.high)
        return scale;
    scale.low = INFINITY;
    scale.high = -INFINITY;
    for (const Curve *curve = panel->curves; curve != panel->curves + panel->curve_count; curve++)
        include_values(&scale, vertical ? curve->y : curve->x, curve->count);
    return pad_scale(scale, vertical ? 0.05 : 0);
}

Scale panel_x_scale(const Panel *panel) {
    return fit_curves(panel, panel->x, false);
}

Scale panel_y_scale(const Panel *panel) {
    return fit_curves(panel, panel->y, true);
}

double scale_fraction(Scale scale, double value) {
    if (!is_representable(scale, value))
        return NAN;
    if (scale.logarithmic)
        return (log(value) - log(scale.low)) / (log(scale.high) - log(scale.low));
    return (value - scale.low) / (scale.high - scale.low);
}

void maps_share_colour_scale(Map *maps, int count, bool centred) {
    Scale scale = {.low = INFINITY, .high = -INFINITY};
    for (const Map *map = maps; map < maps + count; map++) {
        if (map->values)
            include_values(&scale, map->values, (size_t)map->columns * (size_t)map->rows);
        for (size_t i = 0; i < map->dot_count; i++)
            include_values(&scale, &map->dots[i].value, 1);
    }
    scale = pad_scale(scale, 0);
    double reach = fmax(-scale.low, scale.high);
    bool diverging = centred || fmin(-scale.low, scale.high) >= 0.1 * reach;
    for (int i = 0; i < count; i++)
        maps[i].colours =
            (ColourScale){diverging ? (Scale){.low = -reach, .high = reach} : scale, diverging, 0};
}

// The fraction of the representable values whose magnitude exceeds `limit`.
static double get_fraction_above(const Map *maps, int count, double limit) {
    double above = 0, total = 0;
    for (const Map *map = maps; map < maps + count; map++)
        for (int i = 0; i < map->columns * map->rows; i++) {
            bool representable = fabs(map->values[i]) < largest;
            above += representable && fabs(map->values[i]) > limit;
            total += representable;
        }
    return above / total;
}

// The largest n such that less than `fraction` of the values exceed peak / 2^n, by bisection. It is
// 0 if all other values are zero.
static int count_halvings(const Map *maps, int count, double peak, double fraction) {
    if (!(get_fraction_above(maps, count, smallest) >= fraction))
        return 0;
    int low = 0, high = ilogb(peak) - ilogb(smallest) + 1;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(get_fraction_above(maps, count, ldexp(peak, -middle)) < fraction ? &low : &high) = middle;
    }
    return low;
}

void maps_clip_outliers(Map *maps, int count) {
    enum { MIN_POINT_HALVINGS = 4, MIN_EDGE_HALVINGS = 12 };
    ColourScale colours = maps[0].colours;
    colours.peak = colours.scale.high;
    // Singular points cover under 0.5% of the nodes. Singular edges cover up to 5%, and are clipped
    // only if they are far above the rest.
    int halvings = count_halvings(maps, count, colours.peak, 0.005);
    int edge_halvings = count_halvings(maps, count, colours.peak, 0.05);
    if (edge_halvings >= halvings + MIN_EDGE_HALVINGS)
        halvings = edge_halvings;
    double high = ldexp(colours.peak, -halvings);
    if (halvings < MIN_POINT_HALVINGS || high <= colours.scale.low)
        return;
    colours.scale.high = high;
    colours.scale.low = fmax(colours.scale.low, -high);
    for (int i = 0; i < count; i++)
        maps[i].colours = colours;
}

static uint8_t interpolate_channel(uint8_t from, uint8_t to, double weight) {
    return (uint8_t)lround(from + weight * (to - from));
}

// Viridis, by Nathaniel Smith and Stéfan van der Walt, and Cynthia Brewer's RdBu.
Colour colour_at(ColourScale colours, double fraction) {
    static const uint32_t sequential[] = {
        0x440154, 0x48186a, 0x472d7b, 0x424086, 0x3b528b, 0x33638d, 0x2c728e, 0x26828e, 0x21918c,
        0x1fa088, 0x28ae80, 0x3fbc73, 0x5ec962, 0x84d44b, 0xaddc30, 0xd8e219, 0xfde725};
    static const uint32_t diverging[] = {0x053061, 0x2166ac, 0x4393c3, 0x92c5de, 0xd1e5f0, 0xf7f7f7,
                                         0xfddbc7, 0xf4a582, 0xd6604d, 0xb2182b, 0x67001f};
    const uint32_t *codes = colours.diverging ? diverging : sequential;
    int last = (int)(colours.diverging ? COUNT_OF(diverging) : COUNT_OF(sequential)) - 1;
    double position = fmin(fmax(fraction, 0), 1) * last;
    int below = position < last ? (int)position : last - 1;
    Colour from = colour_from_rgb(codes[below]), to = colour_from_rgb(codes[below + 1]);
    double weight = position - below;
    return (Colour){interpolate_channel(from.red, to.red, weight),
                    interpolate_channel(from.green, to.green, weight),
                    interpolate_channel(from.blue, to.blue, weight)};
}

static void write_power(char *text, const char *before, int exponent) {
    static const char *const superscripts[] = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
    char digits[16];
    snprintf(digits, sizeof digits, "%d", exponent);
    text = stpcpy(stpcpy(text, before), "10");
    for (const char *digit = digits; *digit; digit++)
        text = stpcpy(text, *digit == '-' ? "⁻" : superscripts[*digit - '0']);
}

Label label_format_number(double value) {
    Label label = {0};
    char digits[16];
    snprintf(digits, sizeof digits, "%.4g", fabs(value));
    char *exponent = strchr(digits, 'e'), *end = stpcpy(label.text, value < 0 ? "−" : "");
    end = mempcpy(end, digits, strcspn(digits, "e"));
    if (exponent)
        write_power(end, "×", (int)strtol(exponent + 1, nullptr, 10));
    return label;
}

static char *add_tick(Ticks *ticks, Scale scale, double value) {
    ticks->fractions[ticks->count] = scale_fraction(scale, value);
    return ticks->labels[ticks->count++];
}

static void add_log_ticks(Ticks *ticks, Scale scale, int max_count) {
    int first = (int)ceil(log10(scale.low) - 1e-9), last = (int)floor(log10(scale.high) + 1e-9);
    int stride = (last - first) / max_count + 1;
    for (int exponent = first; exponent <= last; exponent++)
        if (exponent % stride == 0)
            write_power(add_tick(ticks, scale, pow(10, exponent)), "", exponent);
}

static double count_ticks(Scale scale, double step) {
    return floor(scale.high / step + 1e-4) - ceil(scale.low / step - 1e-4) + 1;
}

// The smallest of 1, 2 and 5 times a power of ten that gives from 2 to `max_count` ticks. If there
// is none, 3 or 4 times a power of ten does.
static double choose_tick_step(Scale scale, int max_count) {
    static const double multiples[] = {1, 2, 5, 10, 20, 3, 4, 30, 40};
    double unit = pow(10, floor(log10((scale.high - scale.low) / max_count))), step = unit;
    for (size_t i = 0; i < COUNT_OF(multiples); i++) {
        step = multiples[i] * unit;
        if (count_ticks(scale, step) >= 2 && count_ticks(scale, step) <= max_count)
            break;
    }
    return scale.integer_ticks ? fmax(step, 1) : step;
}

static void add_linear_ticks(Ticks *ticks, Scale scale, int max_count) {
    double step = choose_tick_step(scale, max_count), first = ceil(scale.low / step - 1e-4);
    int exponent = (int)floor(log10(fmax(fabs(scale.low), fabs(scale.high))));
    // A power of ten would not shorten 101325.
    if (exponent > -3 && (exponent < 5 || step < 1000))
        exponent = 0;
    else
        write_power(ticks->factor, "×", exponent);
    int decimals = (int)fmax(0, exponent - floor(log10(step) + 1e-9));
    for (int i = 0; i < max_count && first + i <= scale.high / step + 1e-4; i++) {
        double value = (first + i) * step;
        snprintf(add_tick(ticks, scale, value), TICK_TEXT_SIZE, "%s%.*f", value < 0 ? "−" : "",
                 value == 0 ? 0 : decimals, fabs(value) / pow(10, exponent));
    }
}

Ticks scale_ticks(Scale scale, int max_count) {
    Ticks ticks = {0};
    if (scale.logarithmic)
        add_log_ticks(&ticks, scale, max_count);
    else
        add_linear_ticks(&ticks, scale, max_count);
    for (int i = 0; i < ticks.count; i++)
        if (text_character_count(ticks.labels[i]) > ticks.longest)
            ticks.longest = text_character_count(ticks.labels[i]);
    return ticks;
}
