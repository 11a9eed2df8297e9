# A reaction of order 1/2 uses up the reactant, so that c is exactly 0 in the inner half
domain x in [0, 1]
field c in [0, inf]
exact c = max(2*x - 1, 0)^4

c_xx = 48*sqrt(c)
c_x = 0 at x = 0
c = 1 at x = 1
