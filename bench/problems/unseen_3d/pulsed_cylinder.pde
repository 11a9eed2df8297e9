# One pulse of flow past a cylinder in a channel, at a peak Reynolds number of 40.
use fluids
shape cylinder = disk((0.2, 0.2), 0.05)
domain (x, y) in rect((0, 0), (1, 0.41)) - cylinder
time t in [0, 1.5]
field u, v, p
let U = (u, v), nu = 1e-3

U_t + navier_stokes(U, p, nu) = 0
div(U) = 0
U = 0 at t = 0
U = (2.4*y*(0.41 - y)/0.41^2*sin(pi*t/2)^4, 0) on x = 0
U = 0 on y = 0 or y = 0.41 or cylinder
nu*dn(U) = p*normal on x = 1

reference "pulsed_cylinder.csv"
