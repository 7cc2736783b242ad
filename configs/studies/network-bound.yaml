# At what load does the placement begin to matter, for small requests with much traffic?
# With --set scheduler.on_no_route=give_up, the paper's rule, it matters far sooner.
name: network-bound
base: network-bound
grid:
  workload.requests: [2000, 4000, 6000, 8000, 12000]
  scheduler.placement: [topsis, ahp, ahp_published, best_fit, worst_fit]
repetitions: 10
baseline: best_fit
