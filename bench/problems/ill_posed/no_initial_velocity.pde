# Second order in time, with one initial condition
domain x in [0, 1]
time t in [0, 1]
field u

u_tt = u_xx
u = sin(pi*x) at t = 0
u = 0 on boundary
