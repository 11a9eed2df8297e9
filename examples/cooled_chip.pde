# Conjugate heat transfer from a chip into a coolant
# The flow exists only in the channel, and the temperature jumps across the contact resistance.
use fluids
shape chip = rect((1, 0), (2, 0.4))
shape coolant = rect((0, 0), (4, 1)) - chip
domain x in [0, 4], y in [0, 1]
field (u, v, p, T) in coolant
field S in chip
param nu = 0.1, alpha = 0.05, k = 0.5, h = 2
let U = (u, v)

navier_stokes(U, p, nu) = 0
div(U) = 0
advect(U, T) = alpha*laplace(T)
-k*laplace(S) = 1

U = (4*y*(1 - y), 0) on x = 0 or x = 4
U = 0 on boundary(coolant) except (x = 0 or x = 4)
p = 0 at x = 4 and y = 0.5
T = 0 on x = 0
dn(T) = 0 on boundary except x = 0
dn(S) = 0 on y = 0
-k*dn(S) = h*(S - T) on interface(chip, coolant)
k*dn(S) = alpha*dn(T) on interface(chip, coolant)

output temperature = if(inside(chip), S, T), chip_mean = mean(S)
output heat = -integral(k*dn(S) on interface(chip, coolant))  # the chip makes 0.4
solve { tolerance = 5e-3 }
