# An aluminium bar of 1 m x 20 mm x 10 mm, clamped at one end, sags under its own weight.
use elasticity
domain x in [0, 1], y in [-0.01, 0.01], z in [-0.005, 0.005]
field u, v, w
let U = (u, v, w)
let S = solid_stress(U, 70 [GPa], 0.33)

div(S) + (0, 0, -2700*9.81) = 0
U = 0 on x = 0
traction(S) = 0 on boundary except x = 0

reference "slender_beam.csv"
