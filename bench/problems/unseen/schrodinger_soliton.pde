# A moving soliton of the focusing nonlinear Schrödinger equation, as two real fields
domain x in [-15, 15]
time t in [0, 3]
field a, b
let A = sech(x - 2*t + 3)*cos(2*x - 1.5*t)
let B = sech(x - 2*t + 3)*sin(2*x - 1.5*t)
a_t = -b_xx/2 - (a^2 + b^2)*b
b_t = a_xx/2 + (a^2 + b^2)*a
(a, b) = (A, B) at t = 0
(a, b) = (A, B) on boundary
exact a = A
exact b = B
