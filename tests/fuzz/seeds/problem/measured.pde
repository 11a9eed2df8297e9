use "param L = 1|use heat"
domain x in [0, L]
time t in [0, 1]
field T
unknown D = 0.5 in [0, 1]
data obs = "x,T,k|0,1,1|0.5,,2|0.7,2,2|1,3,4"
let k = if(x < 0.5, 1, 4)
T_t = div(k*grad(T)) + D*interpolate(obs.k)
T = obs.T on obs and t = 1 where x > 0 weight obs.k
T(0, t) = T(1, t)
reference "x,t,T|0,0,1"
network { kind = mlp }
# integral(k*T_x)
