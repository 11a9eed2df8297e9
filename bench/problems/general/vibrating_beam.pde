# A simply supported Euler-Bernoulli beam, ringing in its first two modes
domain x in [0, 1]
time t in [0, 0.5]
field w
exact w = sin(pi*x)*cos(pi^2*t) + sin(2*pi*x)*cos(4*pi^2*t)/4

w_tt + w_xxxx = 0
w = sin(pi*x) + sin(2*pi*x)/4 at t = 0
w_t = 0 at t = 0
(w, w_xx) = 0 on boundary
