# A decay chain whose half-lives differ by a factor of a thousand
param a = 1, b = 1e-3
time t in [0, 1e4]
field A, B, C
exact A = exp(-a*t)
exact B = a/(b - a)*(exp(-a*t) - exp(-b*t))
exact C = 1 - exp(-a*t) - a/(b - a)*(exp(-a*t) - exp(-b*t))

(A_t, B_t, C_t) = (-a*A, a*A - b*B, b*B)
(A, B, C) = (1, 0, 0) at t = 0
