name: first-format
base:
  datacenter: {k: 4}
  workload: {requests: 50, arrival_window: 40}
grid:
  scheduler.placement: [best_fit, topsis]
repetitions: 2
