# Advection piles the solution into a layer of thickness eps at the outlet
param eps = 1e-3
domain x in [0, 1]
field u
exact u = x - (exp((x - 1)/eps) - exp(-1/eps))/(1 - exp(-1/eps))

u_x - eps*u_xx = 1
u = 0 on boundary
