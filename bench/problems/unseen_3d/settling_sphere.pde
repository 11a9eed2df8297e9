# Slow flow around a sphere that sinks through the centre of a spherical vessel of glycerol.
use fluids
param a = 0.01, b = 0.03, speed = -0.002, nu = 1.1e-3
shape sphere = ball((0, 0, 0), a)
domain (x, y, z) in ball((0, 0, 0), b) - sphere
field u, v, w, p
let U = (u, v, w)

stokes(U, p, nu) = 0
div(U) = 0
U = (0, 0, speed) on sphere
U = 0 on boundary except sphere
p = 0 at x = 0.02 and y = 0 and z = 0

# The radial velocity is speed*f*cos(theta), with f = A/r^3 + B/r + C + D*r^2 and r in units of a.
let r = norm((x, y, z))/a, L = a/b
let K = 1 - 9/4*L + 5/2*L^3 - 9/4*L^5 + L^6
let A = -(1 - L^3)/(2*K), B = 3*(1 - L^5)/(2*K), D = 3*L^3*(1 - L^2)/(4*K), C = 1 - A - B - D
let f = A/r^3 + B/r + C + D*r^2
let flow = speed*curl((-y*f/2, x*f/2, 0))
exact u = flow[1]
exact v = flow[2]
exact w = flow[3]
exact p = nu*speed*z/a^2*(B/r^3 + 10*D)
