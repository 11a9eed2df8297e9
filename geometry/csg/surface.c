#include "geometry/csg/surface.h"

#include "geometry/csg/curves/intersection.h"

Vec surface_scaled(const Quadric *surface, Vec direction) {
    const Vec *rows = surface->rows;
    return vec(vec_dot(rows[0], direction), vec_dot(rows[1], direction),
               vec_dot(rows[2], direction));
}

static Vec gradient(const Quadric *surface, Vec scaled) {
    const Vec *rows = surface->rows;
    return vec_step(vec_step(vec_scale(scaled.x, rows[0]), scaled.y, rows[1]), scaled.z, rows[2]);
}

// The tangent line at the point of a cubic face that is nearest to `point`.
static Quadric find_tangent_line(const Quadric *surface, Vec point) {
    double t = cubic_project(surface->cubic, vec_from(point.at, 2));
    Vec tangent = vec_unit(cubic_differentiate(surface->cubic, t));
    return (Quadric){.origin = cubic_evaluate(surface->cubic, t),
                     .normal = vec(tangent.y, -tangent.x, 0)};
}

double surface_distance(const Quadric *surface, Vec point) {
    if (surface->cubic) {
        Quadric line = find_tangent_line(surface, point);
        return surface_distance(&line, point);
    }
    Vec offset = vec_minus(point, surface->origin);
    if (!surface->round)
        return vec_dot(offset, surface->normal);
    Vec scaled = surface_scaled(surface, offset);
    double level = vec_length(scaled);
    if (level < 0.5)
        return (level - 1) * surface->radius;
    return (level - 1) * level / vec_length(gradient(surface, scaled));
}

Vec surface_normal(const Quadric *surface, Vec point) {
    if (surface->cubic)
        return find_tangent_line(surface, point).normal;
    if (!surface->round)
        return surface->normal;
    Vec derivative = gradient(surface, surface_scaled(surface, vec_minus(point, surface->origin)));
    return vec_unit(vec_dot(derivative, derivative) > 0 ? derivative : surface->rows[0]);
}

Vec surface_project(const Quadric *surface, Vec point) {
    return vec_step(point, -surface_distance(surface, point), surface_normal(surface, point));
}

Vec curve_tangent(const Conic *curve, double t) {
    if (curve->cubic)
        return cubic_differentiate(curve->cubic, t);
    return curve->round ? vec_step(vec_scale(-sin(t), curve->a), cos(t), curve->b) : curve->a;
}

static double wrap_angle(double angle) {
    return angle - 2 * M_PI * floor(angle / (2 * M_PI));
}

Bounds curve_bounds(const Conic *curve, double from, double to) {
    Bounds bounds = bounds_add_point(bounds_empty(), curve_point(curve, from));
    for (int i = 0; curve->round && i < 6; i++) {
        double extreme =
            wrap_angle(atan2(curve->b.at[i % 3], curve->a.at[i % 3]) + (i < 3 ? 0 : M_PI));
        if (from < extreme && extreme < to)
            bounds = bounds_add_point(bounds, curve_point(curve, extreme));
    }
    return bounds_add_point(bounds, curve_point(curve, to));
}

static int intersect_line(const Conic *line, const Quadric *surface, double tolerance, double *t) {
    const double parallel = 1e-12;
    if (!surface->round) {
        double rate = vec_dot(line->a, surface->normal);
        if (fabs(rate) < parallel)
            return 0;
        t[0] = -surface_distance(surface, line->origin) / rate;
        return 1;
    }
    Vec start = surface_scaled(surface, vec_minus(line->origin, surface->origin));
    Vec step = surface_scaled(surface, line->a);
    double rate = vec_length(step);
    if (rate * surface->radius < parallel)
        return 0;
    double nearest = -vec_dot(start, step) / (rate * rate);
    double level = vec_length(vec_step(start, nearest, step));
    t[0] = nearest;
    if (fabs(level - 1) * surface->radius < tolerance &&
        fabs(surface_distance(surface, curve_point(line, nearest))) < tolerance)
        return 1;
    if (level > 1)
        return 0;
    double half = sqrt((1 - level) * (1 + level)) / rate;
    t[0] = nearest - half;
    t[1] = nearest + half;
    return 2;
}

// mean + c1 cos t + s1 sin t + c2 cos 2t + s2 sin 2t
typedef struct {
    double mean, c1, s1, c2, s2;
} TrigPolynomial;

static TrigPolynomial differentiate(const TrigPolynomial *polynomial) {
    return (TrigPolynomial){0, polynomial->s1, -polynomial->c1, 2 * polynomial->s2,
                            -2 * polynomial->c2};
}

static double evaluate(const TrigPolynomial *polynomial, double t) {
    double c = cos(t), s = sin(t);
    return polynomial->mean + polynomial->c1 * c + polynomial->s1 * s +
           polynomial->c2 * (c * c - s * s) + polynomial->s2 * 2 * s * c;
}

// The root of the first harmonic, which is all that a plane or a ball makes on a circle.
static double guess_root(const TrigPolynomial *polynomial, bool rising, double low, double high) {
    double turn = acos(-polynomial->mean /
                       sqrt(polynomial->c1 * polynomial->c1 + polynomial->s1 * polynomial->s1));
    double guess =
        low + wrap_angle(atan2(polynomial->s1, polynomial->c1) + (rising ? -turn : turn) - low);
    return guess < high ? guess : (low + high) / 2;
}

// Newton's method, safeguarded by bisection on a bracket with one sign change.
static double find_root(const TrigPolynomial *polynomial, double low, double high) {
    TrigPolynomial derivative = differentiate(polynomial);
    bool rising = evaluate(polynomial, low) < 0;
    double t = guess_root(polynomial, rising, low, high);
    for (int i = 0; i < 60; i++) {
        double value = evaluate(polynomial, t);
        double next = t - value / evaluate(&derivative, t);
        if (fabs(next - t) < 1e-14)
            return next;
        *((value < 0) == rising ? &low : &high) = t;
        t = low < next && next < high ? next : (low + high) / 2;
    }
    return t;
}

// The parameter that follows `t[i]`, modulo 2 pi.
static double get_next_cyclic(const double *t, int count, int i) {
    return i + 1 < count ? t[i + 1] : t[0] + 2 * M_PI;
}

// The extrema, ascending over one period. If one harmonic dominates the derivative, its extrema
// bracket the derivative's roots. Differentiation doubles the second harmonic, so the recursion
// ends.
static int find_extrema(const TrigPolynomial *polynomial, double *t) {
    TrigPolynomial derivative = differentiate(polynomial);
    double first = hypot(derivative.c1, derivative.s1),
           second = hypot(derivative.c2, derivative.s2);
    double brackets[MAX_CROSSINGS] = {0};
    int bracket_count = 0;
    if (second <= 1e-14 * first) {
        t[0] = atan2(polynomial->s1, polynomial->c1);
        t[1] = t[0] + M_PI;
        return first > 0 ? 2 : 0;
    }
    if (first >= 3 * second) {
        for (; bracket_count < 2; bracket_count++)
            brackets[bracket_count] = atan2(derivative.s1, derivative.c1) + bracket_count * M_PI;
    } else if (!(second < 1.1 * first)) {
        for (; bracket_count < 4; bracket_count++)
            brackets[bracket_count] =
                (atan2(derivative.s2, derivative.c2) + bracket_count * M_PI) / 2;
    } else {
        bracket_count = find_extrema(&derivative, brackets);
    }
    int count = 0;
    for (int i = 0; i < bracket_count; i++) {
        double low = brackets[i], high = get_next_cyclic(brackets, bracket_count, i);
        if ((evaluate(&derivative, low) < 0) != (evaluate(&derivative, high) < 0))
            t[count++] = find_root(&derivative, low, high);
    }
    return count;
}

// A function along the ellipse with the sign of its distance from the surface.
static TrigPolynomial restrict_level_set(const Conic *curve, const Quadric *surface) {
    if (!surface->round)
        return (TrigPolynomial){surface_distance(surface, curve->origin),
                                vec_dot(curve->a, surface->normal),
                                vec_dot(curve->b, surface->normal), 0, 0};
    Vec centre = surface_scaled(surface, vec_minus(curve->origin, surface->origin));
    Vec a = surface_scaled(surface, curve->a), b = surface_scaled(surface, curve->b);
    double aa = vec_dot(a, a), bb = vec_dot(b, b);
    return (TrigPolynomial){vec_dot(centre, centre) - 1 + (aa + bb) / 2, 2 * vec_dot(centre, a),
                            2 * vec_dot(centre, b), (aa - bb) / 2, vec_dot(a, b)};
}

static int add_angle(double *t, int count, double angle) {
    int i = count;
    for (angle = wrap_angle(angle); i > 0 && t[i - 1] > angle; i--)
        t[i] = t[i - 1];
    t[i] = angle;
    return count + 1;
}

static int intersect_ellipse(const Conic *curve, const Quadric *surface, double tolerance,
                             double *t) {
    TrigPolynomial level = restrict_level_set(curve, surface);
    double extrema[MAX_CROSSINGS] = {0};
    int sides[MAX_CROSSINGS] = {0};
    int extremum_count = find_extrema(&level, extrema), count = 0;
    bool leaves_surface = false;
    for (int i = 0; i < extremum_count; i++) {
        double distance = surface_distance(surface, curve_point(curve, extrema[i]));
        sides[i] = (distance > tolerance) - (distance < -tolerance);
        leaves_surface |= sides[i] != 0;
    }
    for (int i = 0; leaves_surface && i < extremum_count; i++) {
        double next = get_next_cyclic(extrema, extremum_count, i);
        if (sides[i] == 0)
            count = add_angle(t, count, extrema[i]);
        else if (sides[i] == -sides[(i + 1) % extremum_count])
            count = add_angle(t, count, find_root(&level, extrema[i], next));
    }
    return count;
}

int curve_intersect_surface(const Conic *curve, const Quadric *surface, double tolerance,
                            double t[MAX_CROSSINGS]) {
    if (curve->cubic || surface->cubic)
        return cubic_intersect(curve, surface, tolerance, t);
    return curve->round ? intersect_ellipse(curve, surface, tolerance, t)
                        : intersect_line(curve, surface, tolerance, t);
}
