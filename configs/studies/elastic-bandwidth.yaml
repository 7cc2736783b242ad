# Does choosing each job's bandwidth earn more reward than reserving a fixed one, or none?
# The sizes are those in the slides of Shen, Yu, Chen and Li. docs/comparisons.md has the curves.
# For a SWIM trace, such as Facebook's of 2010, add --set workload.trace=PATH.
name: elastic-bandwidth
base:
  workload: {generator: elastic}
grid:
  workload.requests: [500, 1000, 1500, 2000, 2500]
  workload.mean_vms: [15, 20, 25, 30, 35]
  workload.max_deadline_factor: [2, 5, 10, 40]
  scheduler.dispatch: [oktopus_edf, oktopus, psp, jsa]
# One axis varies at a time, around 1,500 jobs, 25 VMs and a factor of 10.
exclude: [
  "500, 15", "500, 20", "500, 30", "500, 35", "500, 2", "500, 5", "500, 40",
  "1000, 15", "1000, 20", "1000, 30", "1000, 35", "1000, 2", "1000, 5", "1000, 40",
  "2000, 15", "2000, 20", "2000, 30", "2000, 35", "2000, 2", "2000, 5", "2000, 40",
  "2500, 15", "2500, 20", "2500, 30", "2500, 35", "2500, 2", "2500, 5", "2500, 40",
  "15, 2", "15, 5", "15, 40",
  "20, 2", "20, 5", "20, 40",
  "30, 2", "30, 5", "30, 40",
  "35, 2", "35, 5", "35, 40",
]
repetitions: 20
metric: reward_ratio
baseline: oktopus
