# A plane wave scattered by a cylinder
# A perfectly matched layer outside [-2, 2]^2 absorbs the scattered wave p.
use waves
param k = 6
shape obstacle = disk((0, 0), 0.6)
domain (x, y) in rect((-3, -3), (3, 3)) - obstacle
complex field p
let incident = exp(1i*k*x)

pml_helmholtz(p, k, pml_stretch(x, -2, 2, 1, k), pml_stretch(y, -2, 2, 1, k)) = 0
p = -incident on obstacle
p = 0 on boundary except obstacle

output amplitude = abs(p + incident)
solve { tolerance = 1e-3 }
