# Bratu's problem: a slab that heats itself, and is cooled at both faces
param lambda = 1
domain x in [0, 1]
field u

u_xx + lambda*exp(u) = 0
u = 0 on boundary
