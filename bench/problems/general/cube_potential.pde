# A box with five earthed walls
domain x in [0, 1], y in [0, 1], z in [0, 1]
field V
exact V = sin(pi*x)*sin(pi*y)*sinh(sqrt(2)*pi*z)/sinh(sqrt(2)*pi)

laplace(V) = 0
V = sin(pi*x)*sin(pi*y) on z = 1
V = 0 on boundary except z = 1
