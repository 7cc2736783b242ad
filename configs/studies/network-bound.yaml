# At what load does the placement begin to matter, for small requests with much traffic?
# Under the paper's rule, --set scheduler.on_no_route=give_up, it matters at a far lower load.
name: network-bound
base: network-bound
grid:
  workload.requests: [2000, 4000, 6000, 8000, 12000]
  scheduler.placement: [topsis, ahp, ahp_published, best_fit, worst_fit]
repetitions: 10
baseline: best_fit
