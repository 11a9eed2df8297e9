# Two spots of the Gray-Scott reaction grow and divide in a closed dish.
param feed = 0.04, kill = 0.06
domain x in [0, 0.5], y in [0, 0.5]
time t in [0, 800]
field u, v
let spot(a, b) = exp(-((x - a)^2 + 2*(y - b)^2)/0.03^2)
let seed = spot(0.2, 0.22) + spot(0.31, 0.3)

u_t = 2e-5*laplace(u) - u*v^2 + feed*(1 - u)
v_t = 1e-5*laplace(v) + u*v^2 - (feed + kill)*v
(u, v) = (1 - 0.6*seed, 0.4*seed) at t = 0
dn((u, v)) = 0 on boundary

reference "gray_scott.csv"
