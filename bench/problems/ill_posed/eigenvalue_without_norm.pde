# u = 0 fits with any lambda, and so does any multiple of a mode
domain x in [0, 1]
field u
unknown lambda = 8

-u_xx = lambda*u
u = 0 on boundary
