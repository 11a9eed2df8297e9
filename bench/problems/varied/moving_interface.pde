# Two layers, whose interface the parameter moves
domain x in [0, 1], y in [0, 1]
vary a in [0.2, 0.8]
field u
let k = if(x < a, 1, 10)
div(k*grad(u)) = 0
u = x on x = 0 or x = 1
u_y = 0 on y = 0 or y = 1
let q = 1/(a + (1-a)/10)
exact u = if(x < a, q*x, q*(a + (x-a)/10))
