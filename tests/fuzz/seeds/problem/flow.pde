param Re = 100, c = (0.5, 1)
shape hole = disk(c, 0.2)
domain (x, y) in rect((0, 0), (2, 2)) - hole & polygon((0, 0), (3, 0), (0, 3))
field psi, p in [-inf, 9]
let U = (psi_y, -psi_x), S = sym(grad(U)) + trace(identity)*identity
advect(U, U) + grad(p) = div(S)/Re weight min(1, norm((x, y)))^2
lid: dot(S, normal) = 0 on boundary except (hole or y = 0) where not inside(hole)
integral(dn(p) on hole) = curl(U)(0, 0)
loss { bc = [1, 2]; ic = [] }
# laplace(U)[1]
