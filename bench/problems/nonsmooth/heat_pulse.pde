# One end of a long rod is hot for a while
domain x in [0, 8]
time t in [0, 1]
field u
let f(s) = if(s > 0, 1 - erf(x/(2*sqrt(s))), 0)
exact u = f(t - 0.2) - f(t - 0.6)
u_t = u_xx
u = 0 at t = 0
u = if(0.2 < t < 0.6, 1, 0) on x = 0
u = 0 on x = 8
