# Ideal flow past a cylinder, with the potential of the unbounded stream on the outer edges
shape body = disk((0, 0), 1)
domain (x, y) in rect((-4, -3), (4, 3)) - body
field phi
let stream = x*(1 + 1/(x^2 + y^2))
exact phi = stream

laplace(phi) = 0
dn(phi) = 0 on body
phi = stream on boundary except body
