// Gamma and Bessel functions of real order and argument, for the interpreter, the JIT and shared
// objects. It is valid C11, and needs only libm.
#pragma once

#include <complex.h>
#include <math.h>

// Each is special_NAME(a, b), and generated code calls it as pdec_NAME.
#define SPECIAL_FUNCTIONS(X)                                                                       \
    X(GAMMA, gamma)                                                                                \
    X(POLYGAMMA, polygamma)                                                                        \
    X(BESSELJ, besselj) X(BESSELY, bessely) X(BESSELI, besseli) X(BESSELK, besselk)

static inline double special_gamma(double x, double unused) {
    (void)unused;
    return tgamma(x);
}

// Derivative n + 1 of log(gamma(x)): the recurrence up to x >= 30, then the asymptotic series.
static inline double special_polygamma(double n, double x) {
    static const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                       5.0 / 66, -691.0 / 2730, 7.0 / 6};
    if (!(x > -1000) || n < 0 || n != floor(n))
        return NAN;
    double factorial = tgamma(n + 1), sum = 0;
    int shift = x < 30 + 2 * n ? (int)ceil(30 + 2 * n - x) : 0;
    for (int i = 0; i < shift; i++)
        sum += pow(x + i, -n - 1);
    x += shift;
    double term = pow(x, -n - 1);
    sum += (n > 0 ? term * x / n : -log(x)) + term / 2;
    term *= (n + 1) / (2 * x);
    for (int k = 1; k <= 7; k++) {
        sum += bernoulli[k - 1] * term;
        term *= (n + 2 * k) * (n + 2 * k + 1) / ((2 * k + 1) * (2 * k + 2) * x * x);
    }
    return fmod(n, 2) == 0 ? -factorial * sum : factorial * sum;
}

// The Hankel function H1 for an order in [0, 2): its Laplace integral, by the trapezoidal rule
// in the logarithm of the variable.
static inline double complex special_integrate_hankel(double order, double x) {
    const double step = 0.2, power = order - 0.5;
    double complex sum = 0;
    for (int i = (int)(-190 / (order + 0.5)); i <= 20; i++) {
        double u = exp(i * step);
        sum += u * cexp(power * clog(u + I * u * u / (2 * x)) - u);
    }
    return sqrt(M_2_PI / x) * cexp(I * x) * cexp(-I * M_PI_2 * (order + 0.5)) * sum * step /
           tgamma(order + 0.5);
}

// J + i Y for any real order. The recurrence is stable for Y. Where J is recessive it comes from
// the Wronskian and a continued fraction for J[order + 1] / J[order].
static inline double complex special_hankel(double order, double x) {
    if (order < 0) {
        double half_turns = round(2 * order) / 2, rest = M_PI * (half_turns - order);
        int quarter = (int)fmod(-2 * half_turns, 4);
        const double complex powers[] = {1, I, -1, -I};
        return powers[quarter] * cexp(I * rest) * special_hankel(-order, x);
    }
    int steps = (int)floor(order);
    double base = order - steps;
    double complex own = special_integrate_hankel(base, x),
                   next = special_integrate_hankel(base + 1, x);
    for (int i = 1; i <= steps; i++) {
        double complex following = 2 * (base + i) / x * next - own;
        own = next;
        next = following;
    }
    if (x >= order + 2)
        return own;
    double ratio = 0;
    for (int i = 60; i > 0; i--)
        ratio = x / (2 * (order + i) - x * ratio);
    return M_2_PI / (x * (ratio * cimag(own) - cimag(next))) + I * cimag(own);
}

static inline double special_besselj(double order, double x) {
    if (order == floor(order))
        return jn((int)order, x);
    if (x == 0)
        return order > 0 ? 0 : INFINITY;
    return creal(special_hankel(order, x));
}

static inline double special_bessely(double order, double x) {
    if (order == floor(order))
        return yn((int)order, x);
    return x == 0 ? -INFINITY : cimag(special_hankel(order, x));
}

// The power series, whose terms have one sign.
static inline double special_besseli(double order, double x) {
    order = order == floor(order) ? fabs(order) : order;
    double term = pow(x / 2, order) / tgamma(order + 1), sum = term;
    for (int k = 1; isfinite(sum) && (k + order < 1 || fabs(term) > 1e-17 * fabs(sum)); k++) {
        term *= x * x / (4 * k * (k + order));
        sum += term;
    }
    return sum;
}

// The trapezoidal rule on the integral of exp(-x cosh t) cosh(order t), which converges
// geometrically.
static inline double special_besselk(double order, double x) {
    if (x == 0 || x > 750)
        return x == 0 ? INFINITY : 0;
    if (!(x > 0))
        return NAN;
    double step = fmin(0.18, 0.5 / sqrt(hypot(x, order))), sum = 0.5, term = 1;
    for (int i = 1; term > 1e-17 * sum; i++) {
        double t = i * step, half = sinh(t / 2), decay = -2 * x * half * half;
        term = (exp(decay + order * t) + exp(decay - order * t)) / 2;
        sum += term;
    }
    return sum * step * exp(-x);
}
