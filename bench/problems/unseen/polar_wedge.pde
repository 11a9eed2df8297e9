# Laplace's equation in a wedge of 300 degrees, in polar coordinates
domain r in [0, 1], theta in [0, 5*pi/3]
field u
u_rr + u_r/r + diff(u, theta, 2)/r^2 = 0
u = 0 on theta = 0 or theta = 5*pi/3 or r = 0
u = sin(0.6*theta) on r = 1
exact u = r^0.6*sin(0.6*theta)
