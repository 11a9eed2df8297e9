# A conductivity k(T) from noisy sensors
# The 100 readings are synthetic, with noise of standard deviation 0.05 K.
domain x in [0, 1], y in [0, 1]
field T
unknown k(s in [300, 400]) = 20
data sensors = "conductivity.csv"
exact k(s) = 20 + 10*tanh((s - 350)/20)

-div(k(T)*grad(T)) = 4000*pi^2*sin(pi*x)*sin(pi*y)
T = 300 on boundary
T = sensors.T on sensors
