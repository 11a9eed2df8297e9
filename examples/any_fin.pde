# Every cooling fin at once
# m measures the loss to the air against conduction along the fin.
domain x in [0, 1]
vary m in [0.5, 5]
field T
exact T = cosh(m*(1 - x))/cosh(m)

T_xx = m^2*T
T = 1 at x = 0
T_x = 0 at x = 1
