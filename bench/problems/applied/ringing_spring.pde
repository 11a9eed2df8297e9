# Damping and stiffness from a noisy record, with poor first guesses and no initial state
# The record is synthetic, with noise of standard deviation 0.03.
time t in [0, 10]
field x
unknown c = 1, k = 1
data obs = "ringing_spring_obs.csv"
exact c = 0.4
exact k = 16

x_tt + c*x_t + k*x = 0
x = obs.x on obs
