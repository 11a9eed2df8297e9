# An earthed sphere in a uniform electric field, inside a cylindrical cell
shape sphere = ball((0, 0, 0), 1)
domain (x, y, z) in cylinder((0, 0, -2.5), (0, 0, 2.5), 2) - sphere
field V
let outer = -z*(1 - norm((x, y, z))^-3)
exact V = outer

laplace(V) = 0
V = 0 on sphere
V = outer on boundary except sphere
