# A square plate with one hot edge, so that the data jump at two corners
domain x in [0, 1], y in [0, 1]
field T
let strip(d) = 200/pi*atan2(sin(pi*x), sinh(pi*d))
exact T = sum(n in 0..3, strip(2*n + 1 - y) - strip(2*n + 1 + y))

laplace(T) = 0
T = 100 on y = 1
T = 0 on boundary except y = 1
