# The Lorenz system, for a few turns about both of its centres
param sigma = 10, rho = 28, beta = 8/3
time t in [0, 3]
field x, y, z
reference "lorenz.csv"

x_t = sigma*(y - x)
y_t = x*(rho - z) - y
z_t = x*y - beta*z
(x, y, z) = (-8, 7, 27) at t = 0
