# Operators for a body of revolution without swirl. The domain is (r, z) in that order, and the
# radius is passed as r. A vector is (radial, axial); grad and advect need no change.

let axi_div(F, r) = div(F) + F[1]/r
let axi_laplace(f, r) = axi_div(grad(f), r)
let axi_vector_laplace(F, r) = (axi_laplace(F[1], r) - F[1]/r^2, axi_laplace(F[2], r))

# The component about the axis, in right-handed (r, theta, z).
let axi_curl(F) = grad(F[1])[2] - grad(F[2])[1]

# From Stokes's stream function, so that axi_div is 0.
let axi_stream_velocity(psi, r) = (-grad(psi)[2], grad(psi)[1])/r
