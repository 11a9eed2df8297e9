# Stress in a steel block under a roller
use elasticity
param E = 200e9, nu = 0.3
domain x in [-0.03, 0.03], y in [-0.04, 0]
field u, v
let S = plane_strain((u, v), E, nu)
let stress = von_mises_plane_strain(S, nu)

div(S) = 0
roller: traction(S) = (0, -5e8*exp(-(x/0.008)^2)) on y = 0
walls:  (u, S[1][2]) = 0 on x = -0.03 or x = 0.03
base:   (v, S[1][2]) = 0 on y = -0.04
