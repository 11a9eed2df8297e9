# A pendulum released from near the top
param g = 9.81, length = 1
time t in [0, 10]
field angle
reference "pendulum.csv"

angle_tt = -g/length*sin(angle)
angle = 2.8 at t = 0
angle_t = 0 at t = 0
