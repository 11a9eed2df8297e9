# A cartridge heater of 400 W in an alumina block, which radiates to a room at 300 K.
use heat
shape bore = cylinder((-1, 0.015, 0.018), (1, 0.015, 0.018), 0.005)
domain (x, y, z) in box((0, 0, 0), (0.06, 0.04, 0.03)) - bore
field T
let k = 5.5 + 34.5*exp(-0.0033*(T - 273))
let excess = T - 900

conduction(T, k) = 0
heat_out(T, k) = -400/(2*pi*0.005*0.06) on bore
heat_out(T, k) = radiation(T, 0.8, 300) + convection(T, 10, 300) on boundary except bore

reference "radiating_block.csv"
