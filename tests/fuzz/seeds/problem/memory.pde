param a = 0.3
domain x in [0, 1]
field u in [0, inf]
let past(s) = if(s < 0, 1, u(s))
diff(max(u - 1, 0)^2, x) = integral(past(s)*abs(x - s)^-a, s, x - 1, 1)
u(0) = 1
exact u = exp(-x)
# integral(log(x - s)*u_x(s), s, 0, x)
