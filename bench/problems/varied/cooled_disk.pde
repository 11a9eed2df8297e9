# A heated disk, for any Biot number and any source
domain (x, y) in disk((0, 0), 1)
vary Bi in [0.01, 100], q in [1, 1000]
field u
-laplace(u) = q
dot(grad(u), normal) + Bi*u = 0 on boundary
exact u = q*((1 - x^2 - y^2)/4 + 1/(2*Bi))
