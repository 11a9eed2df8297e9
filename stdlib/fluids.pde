# Incompressible flow. U is the velocity, p the pressure over the density, nu the kinematic viscosity.

let strain_rate(U) = sym(grad(U))
let fluid_stress(U, p, nu) = 2*nu*strain_rate(U) - p*identity
let fluid_traction(U, p, nu) = dot(fluid_stress(U, p, nu), normal)

# Steady momentum balances. Each equals the body force, and an unsteady flow adds U_t.
let stokes(U, p, nu) = grad(p) - nu*laplace(U)
let navier_stokes(U, p, nu) = advect(U, U) + stokes(U, p, nu)

# A plane flow from its stream function has no divergence.
let stream_velocity(psi) = (grad(psi)[2], -grad(psi)[1])
let vorticity(U) = curl(U)
let vorticity_transport(omega, U, nu) = advect(U, omega) - nu*laplace(omega)
