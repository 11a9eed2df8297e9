# A steel angle bracket, fixed to a wall, with a hole in its arm and 500 N on its end.
use elasticity
shape flange = box((0, 0, 0), (8 [mm], 40 [mm], 50 [mm]))
shape arm = box((0, 0, 0), (80 [mm], 40 [mm], 8 [mm]))
shape hole = cylinder((50 [mm], 20 [mm], -1 [mm]), (50 [mm], 20 [mm], 9 [mm]), 8 [mm])
domain (x, y, z) in flange + arm - hole
field u, v, w
let U = (u, v, w)
let S = solid_stress(U, 210 [GPa], 0.3)

div(S) = 0
U = 0 on x = 0
traction(S) = (0, 0, -500/(0.04*0.008)) on x = 80 [mm]
traction(S) = 0 on boundary except (x = 0 or x = 80 [mm])

reference "bracket.csv"
