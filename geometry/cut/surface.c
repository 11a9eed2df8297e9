#include "geometry/cut/surface.h"

#include "abi/patch_evaluation.h"
#include "support/assume.h"

#include <string.h>

enum { MAX_NODES = MAX_CUT_DEGREE + 1, MAX_COEFFICIENTS = MAX_NODES * MAX_NODES * MAX_NODES };

static int integer_power(int base, int exponent) {
    return exponent ? base * integer_power(base, exponent - 1) : 1;
}

int implicit_count_coefficients(const ImplicitSurface *surface) {
    return integer_power(surface->degree + 1, surface->axis_count);
}

static double to_local(const ImplicitSurface *surface, int axis, double x) {
    return 2 * (x - surface->box.low[axis]) / box_get_width(&surface->box, axis) - 1;
}

static double from_local(const AxisBox *box, int axis, double s) {
    return box->low[axis] + (s + 1) / 2 * box_get_width(box, axis);
}

// Values at `nodes` to monomial coefficients, in place (Bjorck-Pereyra).
static void solve_vandermonde(const double *nodes, int degree, double *values, int stride) {
    for (int k = 0; k < degree; k++)
        for (int i = degree; i > k; i--)
            values[i * stride] =
                (values[i * stride] - values[(i - 1) * stride]) / (nodes[i] - nodes[i - k - 1]);
    for (int k = degree - 1; k >= 0; k--)
        for (int i = k; i < degree; i++)
            values[i * stride] -= nodes[k] * values[(i + 1) * stride];
}

static double measure_error(const ImplicitSurface *surface, double norm, LevelFunction *function,
                            const void *context) {
    double error = 0;
    for (int trial = 1; trial <= 6; trial++) {
        double point[MAX_PATCH_AXES] = {0};
        for (int axis = 0; axis < surface->axis_count; axis++)
            point[axis] = from_local(&surface->box, axis, cos(trial * (1.1 + 1.3 * axis)));
        double difference =
            fabs(function(context, point) / norm - implicit_evaluate(surface, point));
        error = isnan(difference) ? INFINITY : fmax(error, difference);
    }
    return error;
}

bool implicit_fit(Arena *arena, int axis_count, const AxisBox *box, int degree,
                  LevelFunction *function, const void *context, ImplicitSurface *surface) {
    *surface = (ImplicitSurface){
        .axis_count = axis_count, .degree = degree < 0 ? MAX_CUT_DEGREE : degree, .box = *box};
    ASSUME(axis_count <= MAX_PATCH_AXES && surface->degree <= MAX_CUT_DEGREE);
    int node_count = surface->degree + 1, count = implicit_count_coefficients(surface);
    double nodes[MAX_NODES] = {0}, values[MAX_COEFFICIENTS] = {0}, low = INFINITY, high = -INFINITY;
    for (int i = 0; i < node_count; i++)
        nodes[i] = -cos(M_PI * i / surface->degree);
    for (int i = 0; i < count; i++) {
        double point[MAX_PATCH_AXES] = {0};
        for (int axis = 0, rest = i; axis < axis_count; axis++, rest /= node_count)
            point[axis] = from_local(box, axis, nodes[rest % node_count]);
        values[i] = function(context, point);
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    if (!(low < high) || (degree < 0 && fmax(low, -high) > 0.2 * (high - low)))
        return false;
    for (int axis = 0, stride = 1; axis < axis_count; axis++, stride *= node_count)
        for (int i = 0; i < count; i++)
            if (i / stride % node_count == 0)
                solve_vandermonde(nodes, surface->degree, values + i, stride);
    double norm = 0;
    for (int i = 0; i < count; i++)
        norm += fabs(values[i]);
    if (2 * fabs(values[0]) > (1 - 1e-9) * norm)
        return false;
    surface->coefficients = ARENA_ARRAY(arena, double, count);
    for (int i = 0; i < count; i++) {
        if (fabs(values[i]) < 1e-15 * norm)
            continue;
        surface->coefficients[i] = values[i] / norm;
        for (int axis = 0, rest = i; axis < axis_count; axis++, rest /= node_count)
            surface->axes |= (unsigned)(rest % node_count > 0) << axis;
    }
    surface->error = degree > 0 ? 0 : measure_error(surface, norm, function, context);
    surface->is_accurate = surface->error < 1e-10;
    return true;
}

// The monomial coefficients of the restriction to the line through `point` along `axis`.
static void restrict_to_line(const ImplicitSurface *surface, const double *point, int axis,
                             double line[MAX_NODES]) {
    double powers[MAX_PATCH_AXES][MAX_NODES] = {{1}, {1}, {1}};
    int counts[MAX_PATCH_AXES] = {1, 1, 1}, k[MAX_PATCH_AXES];
    for (int other = 0; other < surface->axis_count; other++) {
        double s = other == axis ? 1 : to_local(surface, other, point[other]);
        counts[other] = surface->degree + 1;
        for (int i = 1; i < counts[other]; i++)
            powers[other][i] = s * powers[other][i - 1];
    }
    memset(line, 0, MAX_NODES * sizeof *line);
    const double *coefficient = surface->coefficients;
    for (k[2] = 0; k[2] < counts[2]; k[2]++)
        for (k[1] = 0; k[1] < counts[1]; k[1]++)
            for (k[0] = 0; k[0] < counts[0]; k[0]++)
                line[k[axis]] +=
                    *coefficient++ * powers[0][k[0]] * powers[1][k[1]] * powers[2][k[2]];
}

double implicit_evaluate(const ImplicitSurface *surface, const double *point) {
    double local[MAX_PATCH_AXES] = {0};
    ASSUME(surface->axis_count >= 1 && surface->axis_count <= MAX_PATCH_AXES);
    for (int axis = 0; axis < surface->axis_count; axis++)
        local[axis] = to_local(surface, axis, point[axis]);
    if (surface->degree != 2 || surface->axis_count != 3)
        return monomials_evaluate(surface->coefficients, surface->degree, surface->axis_count,
                                  local);
    double value = 0; // the same sum, unrolled for a quadric
    for (int k = 2; k >= 0; k--) {
        double plane = 0;
        for (int j = 2; j >= 0; j--) {
            const double *line = surface->coefficients + 9 * k + 3 * j;
            plane = plane * local[1] + ((line[2] * local[0] + line[1]) * local[0] + line[0]);
        }
        value = value * local[2] + plane;
    }
    return value;
}

static void differentiate_line(const double *line, int degree, double *derivative) {
    for (int k = 1; k <= degree; k++)
        derivative[k - 1] = k * line[k];
}

double implicit_differentiate(const ImplicitSurface *surface, const double *point, int axis) {
    if (!(surface->axes >> axis & 1U))
        return 0;
    double line[MAX_NODES], s = to_local(surface, axis, point[axis]);
    restrict_to_line(surface, point, axis, line);
    differentiate_line(line, surface->degree, line);
    return monomials_evaluate(line, surface->degree - 1, 1, &s) * 2 /
           box_get_width(&surface->box, axis);
}

// Newton's method, safeguarded by bisection, on an interval with one sign change.
static double refine_root(const double *line, const double *derivative, int degree, double low,
                          double high, bool is_rising) {
    double s = (low + high) / 2;
    for (int iteration = 0; iteration < 80; iteration++) {
        double value = monomials_evaluate(line, degree, 1, &s);
        double next = s - value / monomials_evaluate(derivative, degree - 1, 1, &s);
        if (fabs(next - s) < 1e-15)
            return next;
        *((value > 0) == is_rising ? &high : &low) = s;
        s = next > low && next < high ? next : (low + high) / 2;
    }
    return s;
}

// The roots of the derivative bound the intervals on which the polynomial is monotone.
static int find_line_roots(const double *line, int degree, double low, double high, double *roots) {
    if (degree < 1)
        return 0;
    double derivative[MAX_NODES], ends[MAX_NODES + 1] = {low};
    differentiate_line(line, degree, derivative);
    int interval_count = 1 + find_line_roots(derivative, degree - 1, low, high, ends + 1);
    ends[interval_count] = high;
    int count = 0;
    for (int i = 0; i < interval_count; i++) {
        double left = monomials_evaluate(line, degree, 1, &ends[i]);
        double right = monomials_evaluate(line, degree, 1, &ends[i + 1]);
        if ((left < 0) != (right < 0))
            roots[count++] = refine_root(line, derivative, degree, ends[i], ends[i + 1], left < 0);
    }
    return count;
}

int implicit_find_roots(const ImplicitSurface *surface, const double *point, int axis, double low,
                        double high, bool of_derivative, double roots[MAX_CUT_DEGREE]) {
    if (!(surface->axes >> axis & 1U))
        return 0;
    double line[MAX_NODES];
    restrict_to_line(surface, point, axis, line);
    if (of_derivative)
        differentiate_line(line, surface->degree, line);
    int count = find_line_roots(line, surface->degree - of_derivative, to_local(surface, axis, low),
                                to_local(surface, axis, high), roots);
    for (int i = 0; i < count; i++)
        roots[i] = from_local(&surface->box, axis, roots[i]);
    return count;
}

bool implicit_are_equal(const ImplicitSurface *a, const ImplicitSurface *b) {
    double sum = 0, difference = 0;
    for (int trial = 1; trial <= 12; trial++) {
        double point[MAX_PATCH_AXES] = {0};
        for (int axis = 0; axis < a->axis_count; axis++)
            point[axis] = from_local(&a->box, axis, cos(trial * (1.1 + 1.3 * axis)));
        double first = implicit_evaluate(a, point), second = implicit_evaluate(b, point);
        sum = fmax(sum, fabs(first + second));
        difference = fmax(difference, fabs(first - second));
    }
    return fmin(sum, difference) < 1e-6;
}
