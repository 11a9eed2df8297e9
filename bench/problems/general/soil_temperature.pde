# The seasons sink into the ground, in metres, seconds and kelvin. The error is that of the swing
# about the mean, so that the offset does not flatter it.
param year = 3.15576e7, kappa = 6e-7, mean = 283.15
param omega = 2*pi/year, skin = sqrt(2*kappa/omega)
domain z in [0, 10]
time t in [0, year]
periodic t
field T
let swing = T - mean
let seasons = 12*exp(-z/skin)*cos(omega*t - z/skin)
exact swing = seasons

T_t = kappa*T_zz
T = mean + 12*cos(omega*t) on z = 0
T = mean + seasons on z = 10
