# Three conditions on a second-order equation, which no solution meets
domain x in [0, 1]
field u

u_xx + u = 0
u = 0 at x = 0
u = 1 at x = 1
u_x = 1 at x = 0
