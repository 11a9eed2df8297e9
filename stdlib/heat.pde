# Heat conduction. T is the temperature and k the conductivity, which may be piecewise.

let heat_flux(T, k) = -k*grad(T)
let conduction(T, k) = div(k*grad(T))

# Heat that leaves through a unit area of the boundary, and the laws that it may equal.
let heat_out(T, k) = -k*dn(T)
let convection(T, h, ambient) = h*(T - ambient)
let stefan_boltzmann = 5.670374419e-8
let radiation(T, emissivity, ambient) = emissivity*stefan_boltzmann*(T^4 - ambient^4)

# 0 on a wall that is cooled by convection.
let robin(T, k, h, ambient) = heat_out(T, k) - convection(T, h, ambient)
