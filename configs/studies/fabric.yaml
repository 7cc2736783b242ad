# What do a cheaper fabric and a placement that knows the network do to training jobs?
# The trace is made up: 400 jobs of 1 to 64 GPUs. Give your own with --trace.
name: fabric
base:
  datacenter:
    topology: leaf_spine
    leaves: 4
    servers_per_leaf: 8
    spines: 2
    bandwidth: 100Gbps
    sharing: max_min
    server: {cpu: 96, ram: 1TB, gpu: 8}
  workload:
    trace: ../sites/training-jobs.csv
    split: all_reduce         # a job of several servers talks in a ring
    iteration_size: 1.5GB
    iteration_time: 0.25      # so each server sends 48 to 84 Gbps
    network_share: 0.4
  scheduler: {dispatch: easy, routing: ecmp}
grid:
  datacenter.oversubscription: [1, 2, 4, 8]
  scheduler.placement: [locality, best_fit, random]
repetitions: 10
metric: mean_total_time
baseline: oversubscription=1, placement=best_fit
