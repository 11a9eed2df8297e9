# Poisson's equation in the unit square.
domain x in [0, 1], y in [0, 1]
field u
let g = sin(pi*x)*sin(pi*y)
exact u = g
-laplace(u) = 2*pi^2*g
u = 0 on boundary

solve { ansatz = network; tolerance = 1e-11 }
