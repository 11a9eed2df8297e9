# Creeping flow past a cylinder, with Stokes's solution on the outer edges
shape body = disk((0, 0), 1)
domain (x, y) in rect((-4, -3), (4, 3)) - body
field u, v, p
let U = (u, v)
let r2 = x^2 + y^2
let psi = y*(log(r2) - 1 + 1/r2)/2
exact u = psi_y
exact v = -psi_x
exact p = -2*x/r2

grad(p) = laplace(U)
div(U) = 0
U = 0 on body
U = (psi_y, -psi_x) on boundary except body
p = 0 at x = 0 and y = 3
