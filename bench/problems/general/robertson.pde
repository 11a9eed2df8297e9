# Robertson's stiff kinetics. b stays below 4e-5, and rises within the first thousandth of the time.
param k1 = 0.04, k2 = 3e7, k3 = 1e4
time t in [0, 1]
field a, b, c
reference "robertson.csv"

a_t = -k1*a + k3*b*c
b_t = k1*a - k3*b*c - k2*b^2
c_t = k2*b^2
(a, b, c) = (1, 0, 0) at t = 0
