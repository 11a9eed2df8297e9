# A quarter of a stretched steel plate with a hole. The outer edges carry Kirsch's stresses.
use elasticity
param E = 200e9, nu = 0.3, load = 1e8, a = 0.01
param kappa = (3 - nu)/(1 + nu), size = load*a*(1 + nu)/(4*E)
shape hole = disk((0, 0), a)
domain (x, y) in rect((0, 0), (4*a, 4*a)) - hole
field u, v
let S = plane_stress((u, v), E, nu)
let s = a/norm((x, y)), angle = atan2(y, x)
let kirsch = size*(((kappa + 1)/s + 2*s*(1 + kappa))*cos(angle) + 2*(s - s^3)*cos(3*angle),
                   ((kappa - 3)/s + 2*s*(1 - kappa))*sin(angle) + 2*(s - s^3)*sin(3*angle))
exact u = kirsch[1]
exact v = kirsch[2]

div(S) = 0
traction(S) = 0 on hole
traction(S) = traction(plane_stress(kirsch, E, nu)) on x = 4*a or y = 4*a
(u, S[1][2]) = 0 on x = 0
(v, S[1][2]) = 0 on y = 0
