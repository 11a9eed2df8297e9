# The gradient is infinite at the re-entrant corner
shape notch = rect((0, -1), (1, 0))
domain (x, y) in rect((-1, -1), (1, 1)) - notch
field u
let corner = (x^2 + y^2)^(1/3)*cos(2/3*atan2(x + y, y - x))
exact u = corner

laplace(u) = 0
u = 0 on notch
u = corner on boundary except notch
