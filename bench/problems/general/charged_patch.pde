# The potential of a uniformly charged rod. The source jumps at its surface.
param a = 0.4
domain x in [-1, 1], y in [-1, 1]
field u
let r = norm((x, y))
let outer = -a^2/2*log(r)
exact u = if(r < a, (a^2 - r^2)/4 - a^2/2*log(a), outer)

-laplace(u) = if(r < a, 1, 0)
u = outer on boundary
