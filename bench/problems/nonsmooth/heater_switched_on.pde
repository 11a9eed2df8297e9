# A steel block is heated through one face from the start, in SI units
param k = 50, rho = 7800, c = 450, q = 1e5
let a = k/(rho*c)
domain x in [0, 0.1]
time t in [0, 10]
field T
let rise = T - 293
exact rise = 2*q/k*sqrt(a*t/pi)*exp(-x^2/(4*a*t)) - q*x/k*(1 - erf(x/(2*sqrt(a*t))))
rho*c*T_t = k*T_xx
T = 293 at t = 0
-k*T_x = q on x = 0
T = 293 on x = 0.1
