# Bratu's problem has no solution for lambda above 3.5138
param lambda = 3.7
domain x in [0, 1]
field u

u_xx + lambda*exp(u) = 0
u = 0 on boundary
