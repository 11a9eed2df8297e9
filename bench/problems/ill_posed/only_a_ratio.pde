# The data determine stiffness/mass, and neither of the two alone
time t in [0, 3]
field y
unknown mass = 1.5, stiffness = 5
data obs = "only_a_ratio_obs.csv"

mass*y_tt + stiffness*y = 0
(y, y_t) = (1, 0) at t = 0
y = obs.y on obs
