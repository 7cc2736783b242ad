# Does a placement that knows which classes slow each other get more work done?
# A server holds four requests. The speeds are those that Gavel measured on a V100.
# For an OpenDC trace: --set workload.trace=FOLDER
name: affinity
base:
  datacenter: {k: 6, server: {cpu: 64, ram: 512GB}}
  workload:
    arrival_window: 36000
    walltime: [600, 3600]
    containers: 1
    cpu: [16, 16]
    classes: [resnet18, resnet50, transformer, lm, a3c]
  interference: {matrix: gavel_v100}
grid:
  workload.requests: [500, 1000, 1500, 2000]
  scheduler.placement: [affinity, round_robin, random, first_fit, worst_fit]
repetitions: 20
metric: throughput
baseline: round_robin
