// Problems that together cover every kind of network call.
#pragma once

static const char *const NETWORK_CALL_CASES[] = {
    // A collapsed operator, the normal, and a vector
    "domain x in [0, 30], y in [-1, 2]; time t in [0, 0.01]; field u\n"
    "u_t = 3*laplace(u) + u*u_x; dn(u) = u on boundary; (u, u_t) = (x, 0) at t = 0",
    // Bounds, a periodic axis, and a second network
    "domain x in [0, 2], y in [0, 1]; periodic x; field c in [0, inf], s in [-1, 3], q(y)\n"
    "laplace(c) = s^2*q; s_xy = c^1.5; q_y = 1",
    // Unknowns, and a field at another time
    "time t in [0, 2]; field y; unknown a = 2, b = 0.2 in [0, 0.4]\n"
    "y_t = a*y_t(t/2) - b*y",
    // Integrals with variable limits, over space, and nested
    "domain x in [0, 1]; field u; unknown k = 0.5\n"
    "u_xx = integral(k*exp(s - x)*u(s), s, 0, x) + u*integral(u_x^2)\n"
    "integral((u - integral(u))^2) = 1",
    // An interface
    "domain x in [0, 1], y in [0, 1]; field T; let k = if(x^2 + y^2 < 0.5, 1, 40)\n"
    "div(k*grad(T)) = 1",
    // A condition that reads a derivative, which must not be collapsed away
    "domain x in [0, 1], y in [0, 1]; field u\n"
    "laplace(u) = if(u_xx > 0, 1, 2) + max(u_x, 0.1) + abs(u)*sign(u_yy)",
};
