# An outflow layer, over four decades of viscosity
domain x in [0, 1]
vary nu in [1e-4, 1]
field u
u_x = nu*u_xx
u = x on boundary
exact u = (exp((x-1)/nu) - exp(-1/nu))/(1 - exp(-1/nu))
