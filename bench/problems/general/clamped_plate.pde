# A clamped square plate under a uniform load
domain x in [-1, 1], y in [-1, 1]
field w
reference "clamped_plate.csv"

w_xxxx + 2*w_xxyy + w_yyyy = 1
w = 0 on boundary
dn(w) = 0 on boundary
