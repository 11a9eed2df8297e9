# A copper wire that dissipates, under a thin insulation, cooled by air
param a = 1e-3, b = 1.05e-3, q = 2e6, h = 15, k1 = 390, k2 = 0.2
shape core = disk((0, 0), a)
domain (x, y) in disk((0, 0), b)
field T
let k = if(inside(core), k1, k2)
-div(k*grad(T)) = if(inside(core), q, 0)
-k2*dn(T) = h*(T - 300) on boundary
let r = norm((x, y))
exact T = 300 + q*a^2/(2*b*h) + q*a^2/(2*k2)*log(b/max(r, a)) + q*max(a^2 - r^2, 0)/(4*k1)
