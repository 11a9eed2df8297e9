# An outbreak that its own past brings to an end. Zero solves the equation too, and draws networks in.
time t in [0, 5]
field n
exact n = 1/cosh(2*(t - 1))^2

n_t = n*(4*tanh(2) - 8*integral(n(s), s, 0, t))
n = 1/cosh(2)^2 at t = 0
