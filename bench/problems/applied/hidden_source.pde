# A heat source from scattered temperatures, in a rod whose conductivity is tabulated
domain x in [0, 1]
time t in [0, 1]
field T, q(x)
data rod = "hidden_source_rod.csv"
data obs = "hidden_source_obs.csv"
let k = interpolate(rod.k)
exact q = sin(pi*x)^3*(1 + 2*x)

T_t = div(k*grad(T)) + q
T = 0 at t = 0
T = 0 on boundary
T = obs.T on obs
