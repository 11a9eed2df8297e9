# Scalar waves of speed c, or of wavenumber k. Where an argument is t, pass the time coordinate.

let wave(u, c, t) = diff(u, t, 2) - div(c^2*grad(u))
let helmholtz(u, k) = laplace(u) + k^2*u

let wave_energy(u, c, t) = (diff(u, t)^2 + c^2*dot(grad(u), grad(u)))/2
let wave_flux(u, c, t) = -c^2*diff(u, t)*grad(u)

# 0 on a boundary that lets waves out. Oblique waves are partly reflected.
let absorbing(u, c, t) = diff(u, t) + c*dn(u)

# The same for the wave (re + i im) exp(-i omega t): both parts of dn(u) - i k u.
let sommerfeld(re, im, k) = (dn(re) + k*im, dn(im) - k*re)

# The second-order absorbing condition of Bayliss, Gunzburger and Turkel, for a complex u in the
# plane. The curvature is 1/R on a circle of radius R, and 0 on a straight edge.
let absorbing_second_order(u, k, curvature) = dn(u) - (1i*k - curvature/2)*u -
    (curvature^2*u/4 + laplace(u) - dn(dn(u)) - curvature*dn(u))/(2*(curvature - 1i*k))

# A perfectly matched layer of the given thickness outside [low, high]: the complex stretching of
# the coordinate x. A wave at normal incidence returns from the layer's far side with amplitude 1e-6.
let pml_stretch(x, low, high, thickness, k) =
    1 + 1.5i*log(1e6)/(k*thickness)*(max(low - x, x - high, 0)/thickness)^2
let pml_diff(f, x, s) = diff(f, x)/s
let pml_helmholtz(u, k, sx, sy) = div((sy/sx*grad(u)[1], sx/sy*grad(u)[2])) + k^2*sx*sy*u
