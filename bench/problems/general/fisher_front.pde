# Fisher's equation, with the travelling front of Ablowitz and Zeppetella
domain x in [-20, 60]
time t in [0, 20]
field u
let front = (1 + exp(x/sqrt(6) - 5*t/6))^-2
exact u = front

u_t = u_xx + u*(1 - u)
u = front at t = 0
u = front on boundary
