# Operators in polar coordinates, which are passed as r and theta. A vector is (radial, angular).

let polar_grad(f, r, theta) = (diff(f, r), diff(f, theta)/r)
let polar_div(F, r, theta) = (diff(r*F[1], r) + diff(F[2], theta))/r
let polar_curl(F, r, theta) = (diff(r*F[2], r) - diff(F[1], theta))/r
let polar_laplace(f, r, theta) = polar_div(polar_grad(f, r, theta), r, theta)

# The unit vectors turn with theta, which brings in the last term of each row.
let polar_vector_grad(F, r, theta) = (polar_grad(F[1], r, theta) - (0, F[2]/r),
                                      polar_grad(F[2], r, theta) + (0, F[1]/r))
let polar_advect(U, F, r, theta) = dot(polar_vector_grad(F, r, theta), U)
let polar_vector_laplace(F, r, theta) = (
    polar_laplace(F[1], r, theta) - (F[1] + 2*diff(F[2], theta))/r^2,
    polar_laplace(F[2], r, theta) - (F[2] - 2*diff(F[1], theta))/r^2)
