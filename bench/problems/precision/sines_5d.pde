# Poisson's equation in five dimensions, with a sum of sines as its solution.
domain x[5] in [0, 1]
field u
let g = sum(i in 1..5, sin(pi*x[i]/2))
exact u = g
-laplace(u) = -laplace(g)
u = g on boundary

solve { ansatz = network; tolerance = 1e-11 }
