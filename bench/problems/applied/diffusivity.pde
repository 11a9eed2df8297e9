# The diffusivity of a salt in a gel 1 mm thick, from readings with 2% noise
param L = 1e-3
domain x in [0, L]
time t in [0, 200]
field c
unknown D = 5e-10 in [0, inf]
data obs = "diffusivity_obs.csv"
exact D = 1.2e-9

c_t = D*c_xx
c = sin(pi*x/L) at t = 0
c = 0 on boundary
c = obs.c on obs
