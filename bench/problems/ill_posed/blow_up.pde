# The solution, 1/(1 - t), ends half way
time t in [0, 2]
field y

y_t = y^2
y = 1 at t = 0
