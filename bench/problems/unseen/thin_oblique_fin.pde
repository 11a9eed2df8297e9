# A strip of 200 to 1, at an angle to the axes, that loses heat along its length
param m = 3, c = cos(0.5), s = sin(0.5), w = 0.005
shape root = polygon((0, 0), (-w*s, w*c), (-w*s - c, w*c - s), (-c, -s))
domain (x, y) in polygon((0, 0), (c, s), (c - w*s, s + w*c), (-w*s, w*c))
field T
laplace(T) = m^2*(T - 20)
T = 100 on root
dn(T) = 0 on boundary except root
exact T = 20 + 80*cosh(m*(1 - c*x - s*y))/cosh(m)
