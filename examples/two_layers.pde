# Heat crossing two materials
# The slope of T breaks at x = 0.4, and the compiler adds the condition that keeps the flux whole.
domain x in [0, 1], y in [0, 1]
field T
let k = if(x < 0.4, 5, 1)

div(k*grad(T)) = 0
T = sin(pi*y) on x = 0
T = 0 on boundary except x = 0
