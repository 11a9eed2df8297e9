# A wave that steepens into a shock
param nu = 0.01/pi
domain x in [-1, 1]
time t in [0, 1]
field u

u_t + u*u_x = nu*u_xx
u = -sin(pi*x) at t = 0
u = 0 on boundary
