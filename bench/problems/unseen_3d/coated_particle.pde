# A copper particle with an oxide coat, in epoxy, under a uniform gradient of temperature.
use heat
param a = 0.3, b = 0.4, k1 = 400, k2 = 30, k3 = 0.2
domain x in [-1, 1], y in [-1, 1], z in [-1, 1]
field T
let r = norm((x, y, z))
let k = if(inside(ball((0, 0, 0), a)), k1, if(inside(ball((0, 0, 0), b)), k2, k3))

# The coated particle acts as a plain one with the conductivity k_eff.
let inner = (k1 - k2)/(k1 + 2*k2), fraction = (a/b)^3
let k_eff = k2*(1 + 2*fraction*inner)/(1 - fraction*inner)
let outer = (k_eff - k3)/(k_eff + 2*k3), slope = (1 - outer)/(1 - fraction*inner)
let far_field = x*(1 - outer*(b/r)^3)

conduction(T, k) = 0
T = far_field on boundary

exact T = if(r < a, slope*(1 - inner)*x, if(r < b, slope*x*(1 - inner*(a/r)^3), far_field))
