# Ten revolutions at eccentricity 0.9. Energy and angular momentum are conserved.
time t in [0, 20*pi]
field X, Y
(X_tt, Y_tt) = -(X, Y)/(X^2 + Y^2)^1.5
(X, Y, X_t, Y_t) = (0.1, 0, 0, sqrt(19)) at t = 0
let energy = (X_t^2 + Y_t^2)/2 - 1/norm((X, Y))
let momentum = X*Y_t - Y*X_t
exact energy = -0.5
exact momentum = 0.1*sqrt(19)
