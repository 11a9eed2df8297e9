# The decaying Taylor-Green vortex
param nu = 0.1
domain x in [0, 2*pi], y in [0, 2*pi]
time t in [0, 2]
periodic x
periodic y
field u, v, p
let U = (u, v)
exact u = sin(x)*cos(y)*exp(-2*nu*t)
exact v = -cos(x)*sin(y)*exp(-2*nu*t)
exact p = (cos(2*x) + cos(2*y) - 2)/4*exp(-4*nu*t)

U_t + advect(U, U) + grad(p) = nu*laplace(U)
div(U) = 0
U = (sin(x)*cos(y), -cos(x)*sin(y)) at t = 0
p = 0 at x = 0 and y = 0
