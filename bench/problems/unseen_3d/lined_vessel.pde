# One eighth of a spherical steel vessel with an aluminium liner, under internal pressure.
use elasticity
param a = 0.10, b = 0.12, c = 0.15, pressure = 50 [MPa]
param E1 = 70 [GPa], nu1 = 0.33, E2 = 210 [GPa], nu2 = 0.3
shape cavity = ball((0, 0, 0), a)
shape outside = ball((0, 0, 0), c)
domain (x, y, z) in (outside - cavity) & box((0, 0, 0), (1, 1, 1))
field u, v, w
let U = (u, v, w), r = norm((x, y, z))
let S = solid_stress(U, if(r < b, E1, E2), if(r < b, nu1, nu2))

div(S) = 0
traction(S) = -pressure*normal on cavity
traction(S) = 0 on outside
(u, S[1][2], S[1][3]) = 0 on x = 0
(v, S[2][1], S[2][3]) = 0 on y = 0
(w, S[3][1], S[3][2]) = 0 on z = 0

# Lamé's displacement at the radius s, in a shell from r1 to r2 under the pressures p1 and p2.
let lame(s, r1, r2, p1, p2, E, nu) =
    ((1 - 2*nu)*(p1*r1^3 - p2*r2^3)*s + (1 + nu)*(p1 - p2)*(r1*r2)^3/(2*s^2))/(E*(r2^3 - r1^3))
let contact = lame(b, a, b, pressure, 0, E1, nu1)/
    (lame(b, b, c, 1, 0, E2, nu2) - lame(b, a, b, 0, 1, E1, nu1))
let radial = if(r < b, lame(r, a, b, pressure, contact, E1, nu1), lame(r, b, c, contact, 0, E2, nu2))
exact u = radial*x/r
exact v = radial*y/r
exact w = radial*z/r
