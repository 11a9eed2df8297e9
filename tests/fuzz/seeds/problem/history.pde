domain x[2] in [0, 1]; time τ in [0, 2*π]; vary ν in [1, 2]
periodic x[1]
field u, q(τ)
let f(a, r) = a_r + diff(a, r, 2)
f(u, τ) = if(τ > 1 and x[2] <= 1, u(x, τ - 1), 0) + integral(q(s), s, 0, τ)
u = sum(i in 1..2, sin(i*x[i])) at τ = 0
exact q = −τ**2
use i_pinn
train adam { steps = 10; rate = 1e-3 }
# u_τ(0, 0, 1)
