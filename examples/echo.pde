# A pulse that meets a slower medium
use waves
domain x in [-2, 2]
time t in [0, 3]
field u
let c = 0.75 - 0.25*tanh(4*x - 2)

wave(u, c, t) = 0
(u, u_t) = (exp(-8*(x + 0.5)^2), 0) at t = 0
absorbing(u, c, t) = 0 on boundary
