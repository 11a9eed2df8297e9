# A damped spring, by Adam and then L-BFGS
use ia_pinn
time t in [0, 10]
field y
exact y = exp(-t/5)*cos(2*t)

y_tt + 0.4*y_t + 4.04*y = 0
(y, y_t) = (1, -0.2) at t = 0

network { depth = 3; width = 20 }
train adam { steps = 3000 }
train lbfgs { steps = 1000 }
