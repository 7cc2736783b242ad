# Which placement accepts the most requests when the network is the bottleneck?
name: quickstart
base: large-requests
grid:
  scheduler.placement: [locality, topsis, ahp, best_fit, worst_fit, first_fit]
repetitions: 10
baseline: best_fit
