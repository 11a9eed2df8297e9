# Black and Scholes's equation, from a payoff with a kink
param r = 0.05, s = 0.25, K = 100
domain S in [1, 300]
time tau in [0, 1]
field V
let N(d) = (1 + erf(d/sqrt(2)))/2
let d = (log(S/K) + (r + s^2/2)*tau)/(s*sqrt(tau))
exact V = K*exp(-r*tau)*N(s*sqrt(tau) - d) - S*N(-d)
V_tau = s^2*S^2*V_SS/2 + r*S*V_S - r*V
V = max(K - S, 0) at tau = 0
V = K*exp(-r*tau) - 1 on S = 1
V = 0 on S = 300
