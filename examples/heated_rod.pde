# A round rod in a band heater
use axisymmetric
domain r in [0, 1], z in [-1.5, 1.5]
field T

axi_laplace(T, r) = 0
T = exp(-6*z^2) on r = 1
dn(T) = 0 on boundary except r = 1
