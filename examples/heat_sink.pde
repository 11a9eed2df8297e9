# An aluminium heat sink on a chip of 10 W
use heat
param power = 10, h = 50, air = 25
shape chip = box((15 [mm], 15 [mm], -1 [mm]), (25 [mm], 25 [mm], 0))
shape base = box((0, 0, 0), (40 [mm], 40 [mm], 4 [mm]))
shape fin = box((0, 0, 0), (2 [mm], 40 [mm], 24 [mm]))
domain (x, y, z) in chip + base + union(i in 0..4, translate(fin, (i*9.5 [mm], 0, 0)))
field T
let k = if(inside(chip), 130, 200)

conduction(T, k) + if(inside(chip), power/100 [mm^3], 0) = 0
robin(T, k, h, air) = 0 on boundary where z > 0
dn(T) = 0 on boundary where z <= 0

output peak = maximum(T)
output heat_loss = integral(if(z > 0, convection(T, h, air), 0) on boundary)
