# A torch that moves along a steel plate
use heat
param k = 45, capacity = 7850*470, radius = 5 [mm], speed = 5 [mm/s]
domain x in [0, 100 [mm]], y in [-25 [mm], 25 [mm]]
time t in [0, 12]
field T
let torch = 2e9*exp(-((x - 20 [mm] - speed*t)^2 + y^2)/radius^2)

capacity*T_t = conduction(T, k) + torch
T = 20 at t = 0
dn(T) = 0 on boundary
