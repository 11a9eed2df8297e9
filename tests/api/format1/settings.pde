network { kind = gated; depth = 2; width = 4; fourier = 2 }
sample { pde = 128; bc = 32 }
train gauss_newton { steps = 60 }
