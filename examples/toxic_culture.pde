# A population poisoned by its own past
time t in [0, 5]
field n

n_t/4 = n*(1 - n - integral(n(s), s, 0, t))
n = 0.1 at t = 0
