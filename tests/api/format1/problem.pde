# Two materials, an unknown flux, and a field of one coordinate
use "settings.pde"
use heat
param contrast = 2
domain x in [0, 1], y in [0, 1]
periodic y
field T
field q(y) in [0, inf]
unknown flux = 1
data obs = "measured.csv"
let k = if(x < 0.5, 1, contrast)
exact q = 2 + cos(2*pi*y)

div(k*grad(T)) = 0
T = 0 on x = 0
k*dn(T) = flux on x = 1
q = 2 + cos(2*pi*y)
T = obs.T on obs
