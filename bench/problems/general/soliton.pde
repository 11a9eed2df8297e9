# A moving soliton of i h_t + h_xx/2 + |h|^2 h = 0, with h = u + i v
param c = 1.5
domain x in [-8, 12]
time t in [0, 3]
field u, v
let phase = c*x + (1 - c^2)*t/2
let soliton = sech(x - c*t)*(cos(phase), sin(phase))
exact u = soliton[1]
exact v = soliton[2]

u_t + v_xx/2 + (u^2 + v^2)*v = 0
v_t - u_xx/2 - (u^2 + v^2)*u = 0
(u, v) = soliton at t = 0
(u, v) = soliton on boundary
