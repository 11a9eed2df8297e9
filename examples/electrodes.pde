# Two electrodes in an oval dish
shape anode = disk((-0.9, 0.1), 0.3)
shape cathode = disk((0.8, -0.2), 0.4)
shape dish = ellipse((0, 0), (2, 1.2))
domain (x, y) in dish - anode - cathode
field V

laplace(V) = 0
V = 1 on anode
V = -1 on cathode
dn(V) = 0 on dish
