# Love's Fredholm equation for a capacitor of two discs
domain x in [-1, 1]
field f
reference "love_equation.csv"

f = 1 + integral(f(s)/(1 + (x - s)^2), s, -1, 1)/pi
