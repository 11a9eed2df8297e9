# Advection at a Peclet number of 1e4, with layers on two sides
param eps = 1e-4
domain x in [0, 1], y in [0, 1]
field u
let g(s) = s - (exp((s - 1)/eps) - exp(-1/eps))/(1 - exp(-1/eps))
u_x + u_y - eps*laplace(u) = g(x) + g(y)
u = 0 on boundary
exact u = g(x)*g(y)
