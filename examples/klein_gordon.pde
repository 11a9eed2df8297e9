# Klein-Gordon, trained by a published recipe
use i_pinn
domain x in [0, 1]
time t in [0, 1]
field u
let w = x*cos(5*pi*t) + (x*t)^3
exact u = w

u_tt - u_xx + u^3 = w_tt - w_xx + w^3
(u, u_t) = (x, 0) at t = 0
u = w on boundary

loss { bound = 1e6 }
