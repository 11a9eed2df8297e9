# A control case: the pressure is determined up to a constant, so this must converge
domain x in [0, 2], y in [-1, 1]
field u, v, p
let U = (u, v)
let drop = -p_x
exact u = 1 - y^2
exact drop = 0.2

advect(U, U) + grad(p) = laplace(U)/10
div(U) = 0
U = (1 - y^2, 0) on boundary
