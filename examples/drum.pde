# The six lowest modes of an L-shaped drum
# The slope of most modes is infinite at the inner corner, towards which the cells are refined.
domain (x, y) in rect((-1, -1), (1, 1)) - rect((0, -1), (1, 0))
field u
eigenvalue lambda[6]

-laplace(u) = lambda*u
u = 0 on boundary
