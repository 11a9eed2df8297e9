# Feedback that arrives one unit of time late. The second derivative jumps at t = 1.
time t in [0, 5]
field y
let since(start) = max(t - start, 0)
exact y = 1 - t + since(1)^2/2 - since(2)^3/6 + since(3)^4/24 - since(4)^5/120

y_t = -if(t < 1, 1, y(t - 1))
y = 1 at t = 0
