# A laser of 200 W scans the top of an insulated steel block. The half y > 0 is modelled.
# T is the rise above the initial temperature.
use heat
param k = 30, capacity = 7850*600, radius = 2 [mm], speed = 10 [mm/s]
domain x in [0, 0.03], y in [0, 0.01], z in [-0.008, 0]
time t in [0, 1.2]
field T
let beam = 200/(pi*radius^2)*exp(-((x - 0.009 - speed*t)^2 + y^2)/radius^2)

capacity*T_t = conduction(T, k)
T = 0 at t = 0
heat_out(T, k) = -beam on z = 0
dn(T) = 0 on boundary except z = 0

reference "laser_track.csv"
