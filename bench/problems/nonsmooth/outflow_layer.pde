# A thin layer along the outflow edge of a square
param eps = 1e-3
domain x in [0, 1], y in [0, 1]
field u
let w = (x - exp((x - 1)/eps))*sin(pi*y)
exact u = w

u_x - eps*laplace(u) = (1 + eps*pi^2*x)*sin(pi*y) - eps*pi^2*exp((x - 1)/eps)*sin(pi*y)
u = 0 on boundary
