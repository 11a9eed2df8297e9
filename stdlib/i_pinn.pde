# I-PINN: a gated network, with trained weights that stay under a bound.
use iaw_pinn
network { kind = gated }
