# One edge is held along half its length and insulated along the rest
domain x in [-1, 1], y in [0, 1]
field u
let w = sqrt((sqrt(x^2+y^2) - x)/2)
exact u = w
laplace(u) = 0
u = 0 on y = 0 where x > 0
dn(u) = 0 on y = 0 where x < 0
u = w on boundary except y = 0
