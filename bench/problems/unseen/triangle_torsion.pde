# Saint-Venant torsion of a rotated equilateral bar
param a = 0.03, turn = 0.37
domain (x, y) in polygon((2*a*cos(turn), 2*a*sin(turn)),
                         (2*a*cos(turn + 2*pi/3), 2*a*sin(turn + 2*pi/3)),
                         (2*a*cos(turn + 4*pi/3), 2*a*sin(turn + 4*pi/3)))
let s = x*cos(turn) + y*sin(turn)
let r = y*cos(turn) - x*sin(turn)
field phi
laplace(phi) = -2
phi = 0 on boundary
exact phi = ((s - 2*a)^2 - 3*r^2)*(s + a)/(6*a)
