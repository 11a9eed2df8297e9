# A nonlinear equation, with a solution that is no trigonometric sum.
domain x in [0, 1], y in [0, 1]
field u
let g = exp(x*y)*cos(3*x + y^2)
exact u = g
-laplace(u) + u^3 = -laplace(g) + g^3
u = g on boundary

solve { ansatz = network; tolerance = 1e-11 }
