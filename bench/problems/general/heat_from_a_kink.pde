# Diffusion from a tent-shaped start
domain x in [0, 1]
time t in [0, 0.1]
field u
reference "heat_from_a_kink.csv"

u_t = u_xx
u = 1 - abs(2*x - 1) at t = 0
u = 0 on boundary
