# A ceramic slab cools by radiation, from the steady state that it had while it was heated
param k = 2, capacity = 2e6, L = 0.02, emission = 0.8*5.67e-8, room = 300, skin = 1000
param flux = emission*(skin^4 - room^4)
domain x in [0, L]
time t in [0, 600]
field T
reference "radiating_slab.csv"

capacity*T_t = k*T_xx
T = skin + flux*(L^2 - x^2)/(2*k*L) at t = 0
T_x = 0 on x = 0
-k*T_x = emission*(T^4 - room^4) on x = L
