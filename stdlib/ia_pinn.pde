# IA-PINN: a gated network, with fixed weights.
use pinn
network { kind = gated }
