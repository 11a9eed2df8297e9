# One solution for every damping ratio from 0.1 to 0.9
time t in [0, 12]
vary zeta in [0.1, 0.9]
field y
let omega = sqrt(1 - zeta^2)
exact y = exp(-zeta*t)*(cos(omega*t) + zeta/omega*sin(omega*t))

y_tt + 2*zeta*y_t + y = 0
(y, y_t) = (1, 0) at t = 0
