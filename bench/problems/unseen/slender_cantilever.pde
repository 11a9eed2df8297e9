# Timoshenko's cantilever in plane stress, 100 times as long as it is deep
use elasticity
param E = 70e9, nu = 0.33, L = 1, c = 0.005, P = 10, I = 2*c^3/3, G = E/(2*(1 + nu))
domain x in [0, L], y in [-c, c]
field u, v
let S = plane_stress((u, v), E, nu)
let u0 = P*y*((L^2 - x^2)/(2*E*I) - nu*y^2/(6*E*I) + (y^2/6 - c^2/2)/(I*G))
let v0 = P*(nu*x*y^2/2 + x^3/6 - L^2*x/2 + L^3/3)/(E*I)
div(S) = 0
(u, v) = (u0, v0) on x = L
traction(S) = (0, P*(c^2 - y^2)/(2*I)) on x = 0
traction(S) = 0 on y = c or y = -c
exact u = u0
exact v = v0
