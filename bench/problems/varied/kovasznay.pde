# Kovasznay's flow, at any Reynolds number from 10 to 100
domain x in [-0.5, 1], y in [-0.5, 1.5]
vary Re in [10, 100]
field u, v, p
let l = Re/2 - sqrt(Re^2/4 + 4*pi^2)
let ue = 1 - exp(l*x)*cos(2*pi*y), ve = l/(2*pi)*exp(l*x)*sin(2*pi*y)
u*u_x + v*u_y + p_x = laplace(u)/Re
u*v_x + v*v_y + p_y = laplace(v)/Re
u_x + v_y = 0
(u, v) = (ue, ve) on boundary
exact u = ue
exact v = ve
