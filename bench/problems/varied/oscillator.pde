# A spring, for any damping ratio and frequency
time t in [0, 6]
vary zeta in [0.1, 0.9], w in [1, 3]
field y
let o = w*sqrt(1 - zeta^2)
exact y = exp(-zeta*w*t)*(cos(o*t) + zeta*w/o*sin(o*t))
y_tt + 2*zeta*w*y_t + w^2*y = 0
(y, y_t) = (1, 0) at t = 0
