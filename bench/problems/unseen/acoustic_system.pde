# A pulse in a closed water pipe, as a first-order system in SI units
param rho = 1000, c = 1480, L = 10
domain x in [0, L]
time t in [0, 0.012]
field p, v
let f(s) = 1e5*exp(-20*sin(pi*(s - 3)/(2*L))^2*4)
p_t + rho*c^2*v_x = 0
rho*v_t + p_x = 0
(p, v) = (f(x) + f(-x), (f(x) - f(-x))/(rho*c)) at t = 0
v = 0 on boundary
exact p = f(x - c*t) + f(-x - c*t)
exact v = (f(x - c*t) - f(-x - c*t))/(rho*c)
