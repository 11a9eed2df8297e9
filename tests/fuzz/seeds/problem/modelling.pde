use waves
param k = 2 [1/mm], z = 1 + 0.5i
shape pin = translate(rotate(scale(polygon("0 0|1 0|0 1"), 0.1), 30 [deg]), (0.5, 0.5))
domain (x, y) in rect((0, 0), (3, 1)) - union(i in 1..2, disk((i, 0.5), 0.1))
complex field p
complex unknown c = 1i
field T
data lab = "1,2|2,3|4,9" columns (T, q)
guess T = erfc(x) + besselk(1/3, 1 + y)
pml_helmholtz(p, k*z, pml_stretch(x, 0, 2, 1, k), 1) = c*delta((x, y) - (0.3, 0.3))
div(interpolate(lab.q, lab.T, T)*grad(T)) = delta(x - 0.7) + abs(p)^2
T = gamma(1 + mod(x, 0.5)) in pin
p = hankel1(0, 1 + x) on boundary
output peak = maximum(abs(p) in pin), flux = mean(dn(T) on x = 0)
