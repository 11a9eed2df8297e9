# Two modes of a rod, over three decades of diffusivity
domain x in [0, 1]
time t in [0, 1]
vary alpha in [0.001, 1]
field u
u_t = alpha*u_xx
u = sin(pi*x) + 0.5*sin(4*pi*x) at t = 0
u = 0 on boundary
exact u = exp(-alpha*pi^2*t)*sin(pi*x) + 0.5*exp(-16*alpha*pi^2*t)*sin(4*pi*x)
