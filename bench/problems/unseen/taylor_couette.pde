# Flow between a turning cylinder and a fixed one, with a free pressure
use fluids
param a = 0.5, b = 1, A = -a^2/(b^2 - a^2), B = (a*b)^2/(b^2 - a^2)
shape inner = disk((0, 0), a)
domain (x, y) in disk((0, 0), b) - inner
field u, v, p
navier_stokes((u, v), p, 0.02) = 0
div((u, v)) = 0
(u, v) = (-y, x) on inner
(u, v) = 0 on boundary except inner
exact u = -y*(A + B/(x^2 + y^2))
exact v = x*(A + B/(x^2 + y^2))
