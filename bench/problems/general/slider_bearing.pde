# Reynolds's equation for an oil film of 40 to 20 micrometres. The pressure reaches 8 MPa.
param viscosity = 0.05, speed = 5, L = 0.05, h1 = 40e-6, h2 = 20e-6, ambient = 101325
domain x in [0, L]
field p
let h = h1 + (h2 - h1)*x/L
exact p = ambient + 6*viscosity*speed*L*(h1 - h)*(h - h2)/((h1^2 - h2^2)*h^2)

diff(h^3*p_x, x) = 6*viscosity*speed*h_x
p = ambient on boundary
