# An insulated corner that turns inwards
shape notch = rect((0, -1), (1, 0))
domain (x, y) in rect((-1, -1), (1, 1)) - notch
field u
let w = (x^2 + y^2)^(1/3)*sin(2/3*atan2(x + y, y - x)) + x^2 - y^2
exact u = w
laplace(u) = 0
dn(u) = 0 on notch
u = w on boundary except notch
