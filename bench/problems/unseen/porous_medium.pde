# Barenblatt's solution, whose support spreads with a kink at its edge
domain x in [-6, 6]
time t in [1, 2]
field u
let U = max(1 - x^2/(12*t^(2/3)), 0)/t^(1/3)
u_t = diff(2*u*u_x, x)
u = U at t = 1
u = 0 on boundary
exact u = U
