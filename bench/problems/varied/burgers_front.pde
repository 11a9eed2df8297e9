# A travelling front of Burgers' equation, at any viscosity
domain x in [-1, 1]
time t in [0, 1]
vary nu in [0.02, 0.5]
field u
let s = 0.5 - 0.5*tanh((x - 0.5*t)/(4*nu))
u_t + u*u_x = nu*u_xx
u = s at t = 0
u = s on boundary
exact u = s
