# A steel billet is quenched in oil. T is its temperature above the oil's.
use heat
param k = 30, capacity = 7850*600
domain (x, y, z) in cylinder((0, 0, -0.05), (0, 0, 0.05), 0.03)
time t in [0, 120]
field T

capacity*T_t = conduction(T, k)
T = 800 at t = 0
robin(T, k, 1500, 0) = 0 on boundary

reference "quenched_billet.csv"
