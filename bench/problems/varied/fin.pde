# A fin with three varied parameters
domain x in [0, 1]
vary m in [0.5, 5], Bi in [0.1, 10], T0 in [20, 100]
field T
T_xx = m^2*T
T = T0 at x = 0
T_x + Bi*T = 0 at x = 1
exact T = T0*(cosh(m*(1-x)) + Bi/m*sinh(m*(1-x)))/(cosh(m) + Bi/m*sinh(m))
