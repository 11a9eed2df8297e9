# Hot water enters the 24 holes of a steel plate, whose edges lose heat to the air.
# T is the rise above the ambient temperature.
use heat
param k = 45, capacity = 7850*470
shape holes = union(i in 1..6, union(j in 1..4, disk((0.03*i - 0.01, 0.03*j - 0.01), 8 [mm])))
domain (x, y) in rect((0, 0), (0.22, 0.14)) - holes
time t in [0, 120]
field T

capacity*T_t = conduction(T, k)
T = 0 at t = 0
robin(T, k, 3000, 70) = 0 on holes
robin(T, k, 25, 0) = 0 on boundary except holes

reference "tube_sheet.csv"
