# A slab whose faces are suddenly cooled, so that the data jump at two corners
domain x in [0, 1]
time t in [0, 0.2]
field T
exact T = 1 - sum(n in 0..4, (-1)^n*(2 - erf((n + x)/(2*sqrt(t))) - erf((n + 1 - x)/(2*sqrt(t)))))

T_t = T_xx
T = 1 at t = 0
T = 0 on boundary
