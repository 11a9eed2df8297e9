# Screened diffusion in a cube
domain x in [0, 1], y in [0, 1], z in [0, 1]
vary m in [0.5, 3]
field u
let U = exp(m*(x + 2*y + 2*z)/3)
laplace(u) = m^2*u
u = U on boundary
exact u = U
