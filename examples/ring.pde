# A potential in polar coordinates
use polar
domain r in [1, 2], theta in [0, 2*pi]
periodic theta
field u
exact u = (r^3 - r^-3)*cos(3*theta)

polar_laplace(u, r, theta) = 0
u = 0 on r = 1
u = 63/8*cos(3*theta) on r = 2
