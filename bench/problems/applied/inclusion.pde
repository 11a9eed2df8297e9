# A fibre that conducts ten times better than the matrix, in a uniform gradient
param a = 0.5, ratio = 10
shape fibre = disk((0, 0), a)
domain x in [-1, 1], y in [-1, 1]
field T
let k = if(inside(fibre), ratio, 1)
let outer = x*(1 + (1 - ratio)/(1 + ratio)*a^2/(x^2 + y^2))
exact T = if(inside(fibre), 2*x/(1 + ratio), outer)

div(k*grad(T)) = 0
T = outer on boundary
