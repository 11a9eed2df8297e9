# Heat is made and none can leave, so there is no steady state
domain x in [0, 1], y in [0, 1]
field T

-laplace(T) = 1 + x
dn(T) = 0 on boundary
T = 0 at x = 0 and y = 0
