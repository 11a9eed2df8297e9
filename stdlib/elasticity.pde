# Small strains of an isotropic solid. U is the displacement, E Young's modulus, nu Poisson's ratio.

let lame_lambda(E, nu) = E*nu/((1 + nu)*(1 - 2*nu))
let shear_modulus(E, nu) = E/(2*(1 + nu))

let strain(U) = sym(grad(U))
let hooke(U, lambda, mu) = lambda*div(U)*identity + 2*mu*strain(U)

# Stresses: of a solid, of a long body that cannot stretch along z, and of a thin plate.
let solid_stress(U, E, nu) = hooke(U, lame_lambda(E, nu), shear_modulus(E, nu))
let plane_strain(U, E, nu) = solid_stress(U, E, nu)
let plane_stress(U, E, nu) = hooke(U, E*nu/(1 - nu^2), shear_modulus(E, nu))

let traction(S) = dot(S, normal)

let von_mises_of(a, b, c, shears) = sqrt(((a - b)^2 + (b - c)^2 + (c - a)^2)/2 + 3*shears)
let von_mises(S) = von_mises_of(S[1][1], S[2][2], S[3][3], S[1][2]^2 + S[2][3]^2 + S[1][3]^2)
let von_mises_plane_stress(S) = von_mises_of(S[1][1], S[2][2], 0, S[1][2]^2)
let von_mises_plane_strain(S, nu) = von_mises_of(S[1][1], S[2][2], nu*trace(S), S[1][2]^2)
