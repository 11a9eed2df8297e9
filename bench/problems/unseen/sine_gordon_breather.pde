# A breather of the sine-Gordon equation over two periods
param omega = 0.6, k = 0.8
domain x in [-12, 12]
time t in [0, 21]
field u
let b = 4*atan(k/omega*sin(omega*t)*sech(k*x))
u_tt = u_xx - sin(u)
(u, u_t) = (0, 4*k*sech(k*x)) at t = 0
u = b on boundary
exact u = b
