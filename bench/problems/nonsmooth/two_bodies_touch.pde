# A hot and a cold body are put in contact
domain x in [-1, 1]
time t in [0, 0.02]
field u
exact u = (1 - erf(x/(2*sqrt(t))))/2
u_t = u_xx
u = if(x < 0, 1, 0) at t = 0
u = (1 - x)/2 on boundary
