# A steep minimal surface
domain x in [-1.4, 1.4], y in [-1.4, 1.4]
field u
div(grad(u)/sqrt(1 + dot(grad(u), grad(u)))) = 0
u = log(cos(x)/cos(y)) on boundary
exact u = log(cos(x)/cos(y))
