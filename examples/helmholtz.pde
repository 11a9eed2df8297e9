# The Helmholtz equation, with no settings
domain x in [-1, 1], y in [-1, 1]
field u
exact u = sin(pi*x) * sin(4*pi*y)

laplace(u) + u = (1 - 17*pi^2) * sin(pi*x) * sin(4*pi*y)
u = 0 on boundary
