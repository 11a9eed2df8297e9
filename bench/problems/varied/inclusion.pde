# A round inclusion, over six decades of contrast
domain (x, y) in rect((-1, -1), (1, 1))
vary K in [0.001, 1000]
field u
let r2 = x^2 + y^2, inner = r2 < 0.25
let s = if(inner, 2/(1+K)*x, x*(1 + (1-K)/(1+K)*0.25/r2))
div(if(inner, K, 1)*grad(u)) = 0
u = s on boundary
exact u = s
