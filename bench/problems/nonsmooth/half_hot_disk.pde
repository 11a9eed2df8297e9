# Half of a disk's rim is hot
domain (x, y) in disk((0, 0), 1)
field u
exact u = 0.5 + atan2(2*y, 1 - x^2 - y^2)/pi
laplace(u) = 0
u = if(y > 0, 1, 0) on boundary
