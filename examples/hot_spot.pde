# A hot spot in a plate that is cooled at its rim
use heat
param k = 15, h = 400, air = 293.15
domain (x, y) in disk((0, 0), 0.05)
field T
let heating = 2e7*exp(-((x - 0.02)^2 + (y - 0.01)^2)/0.012^2)

conduction(T, k) + heating = 0
robin(T, k, h, air) = 0 on boundary
