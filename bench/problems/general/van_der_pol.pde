# Relaxation oscillations: slow drifts between sudden jumps
param mu = 5
time t in [0, 15]
field y
reference "van_der_pol.csv"

y_tt - mu*(1 - y^2)*y_t + y = 0
(y, y_t) = (2, 0) at t = 0
