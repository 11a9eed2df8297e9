# Flow in a cavity under a sliding lid
use fluids
param Re = 100
domain x in [0, 1], y in [0, 1]
field psi, p
let U = stream_velocity(psi)
let speed = norm(U)

navier_stokes(U, p, 1/Re) = 0
U = (sin(pi*x)^2, 0) on y = 1
U = 0 on boundary except y = 1
(psi, p) = 0 at x = 0 and y = 0
