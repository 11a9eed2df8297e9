# Poisson's equation in five dimensions, with a Gaussian as its solution.
domain x[5] in [0, 1]
field u
let g = exp(-sum(i in 1..5, x[i]^2)/5)
exact u = g
-laplace(u) = -laplace(g)
u = g on boundary

solve { ansatz = network; tolerance = 1e-11 }
