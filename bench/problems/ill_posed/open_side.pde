# Nothing is said of the side x = 1
domain x in [0, 1], y in [0, 1]
field u

laplace(u) = 0
u = sin(pi*y) on x = 0
u = 0 on y = 0 or y = 1
