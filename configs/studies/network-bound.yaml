# Which placement should run a data centre whose network fills up before its servers do,
# and at what load does the choice begin to matter?
name: network-bound
base: network-bound
grid:
  workload.requests: [2000, 4000, 6000, 8000, 12000]
  scheduler.placement: [topsis, ahp, ahp_published, best_fit, worst_fit]
repetitions: 10
baseline: best_fit
