# The lowest level of the quantum oscillator. The sign of psi is free, so its square is compared.
domain x in [-7, 7]
field psi
unknown E = 0.3
let density = psi^2
exact E = 0.5
exact density = exp(-x^2)/sqrt(pi)

-psi_xx/2 + x^2/2*psi = E*psi
psi = 0 on boundary
integral(density) = 1
