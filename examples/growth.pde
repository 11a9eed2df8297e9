# A growth rate and a capacity from noisy counts
# The counts are synthetic: rate 0.8 and capacity 500, with noise of standard deviation 8.
time t in [0, 12]
field N
unknown rate = 0.5, capacity = 300
data counts = "growth.csv"

N_t = rate*N*(1 - N/capacity)
N = 10 at t = 0
N = counts.N on counts
