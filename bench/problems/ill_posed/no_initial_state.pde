# The start is forgotten, so any decaying mode may be added
domain x in [0, 1]
time t in [0, 1]
field u

u_t = u_xx/10 + sin(pi*x)
u = 0 on boundary
