# The plain physics-informed network, with the training that Niu et al. give all four of their
# methods (Neurocomputing 638, 130167, 2025).
network { kind = mlp; depth = 7; width = 50; activation = tanh }
loss    { weighting = fixed }
sample  { pde = 128; bc = 128; ic = 128; method = random; every = 1 }
solve   { precision = f32 }
train adam { steps = 40000; rate = 9e-4; decay = 0.9; decay_every = 1000 }
