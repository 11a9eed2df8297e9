# IAW-PINN: a plain network, with trained weights that stay under a bound.
use pinn
loss { weighting = bounded; bound = 100 }
