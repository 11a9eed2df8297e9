# A wave that goes round a ring more than six times
param c = 40
domain x in [0, 2*pi]
time t in [0, 1]
periodic x
field u
exact u = sin(x - c*t)

u_t + c*u_x = 0
u = sin(x) at t = 0
