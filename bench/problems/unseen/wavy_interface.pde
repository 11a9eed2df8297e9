# Two materials with a sinusoidal interface, periodic along it
domain x in [0, 2*pi], y in [-1, 1]
periodic x
field u
let level = y - 0.3*sin(x)
let k = if(level < 0, 1, 50)
let U = sin(level)*(2 + cos(x))
-div(k*grad(u)) = -laplace(U)
u = U/k on boundary
exact u = U/k
