use heat
time t in [0, 1]
field y
y_t = -2*y
y = 1 at t = 0
train gauss_newton { steps = 30 }
sample { pde = 64 }
