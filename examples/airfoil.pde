# An airfoil from a coordinate file
param attack = 6 [deg]
shape wing = rotate(spline("naca2412.dat"), -attack)
domain (x, y) in rect((-1, -0.8), (2, 0.8)) - wing
# In a wind tunnel, the stream function is a + c*b. Kutta's condition fixes c:
# the streamline of the wing passes through a point just behind its trailing edge.
field a, b
laplace((a, b)) = 0
(a, b) = (y, 0) on boundary except wing
(a, b) = (0, 1) on wing
let X = 1.0001*cos(attack), Y = -1.0001*sin(attack)
let c = a(X, Y)/(1 - b(X, Y))
output speed = norm(grad(a) + c*grad(b))
output lift_coefficient = 2*integral(dn(a) + c*dn(b) on boundary except wing)
