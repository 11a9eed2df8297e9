# A clamped elliptic plate under a pressure that varies linearly
param a = 1.5, b = 0.8, D = 2e4
domain (x, y) in ellipse((0, 0), (a, b))
field w
D*laplace(laplace(w)) = 1e3*(1 + x)
w = 0 on boundary
dn(w) = 0 on boundary
exact w = 1e3/D*(1 - x^2/a^2 - y^2/b^2)^2*(1/(24/a^4 + 16/(a*b)^2 + 24/b^4) + x/(120/a^4 + 48/(a*b)^2 + 24/b^4))
