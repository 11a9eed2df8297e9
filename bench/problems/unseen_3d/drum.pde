# A drum head vibrates in two modes, for twenty periods of the slower one.
use waves
param radius = 0.3, c = 100
param k1 = 3.8317059702075125/radius, k2 = 5.5200781102863106/radius
domain (x, y) in disk((0, 0), radius)
time t in [0, 20*2*pi/(c*k1)]
field w
let r = norm((x, y))
let rocking = 1e-3*(besselj(0, k1*r) + besselj(2, k1*r))*k1*x/2
let breathing = 0.5e-3*besselj(0, k2*r)

wave(w, c, t) = 0
w = rocking + breathing at t = 0
w_t = 0 at t = 0
w = 0 on boundary

exact w = rocking*cos(c*k1*t) + breathing*cos(c*k2*t)
