# The drag and lift of a cylinder in a channel
use fluids
shape cylinder = disk((0.2, 0.2), 0.05)
domain (x, y) in rect((0, 0), (2.2, 0.41)) - cylinder
field u, v, p
let U = (u, v), nu = 1e-3
navier_stokes(U, p, nu) = 0
div(U) = 0
U = (1.2*y*(0.41 - y)/0.41^2, 0) on x = 0
U = 0 on y = 0 or y = 0.41 or cylinder
nu*dn(U) = p*normal on x = 2.2
output coefficients = -500*integral(fluid_traction(U, p, nu) on cylinder)
