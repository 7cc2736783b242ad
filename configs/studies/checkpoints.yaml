# How often should a training job save its work, and how many spare nodes does it need?
# One job of 90 days takes 100 nodes of 8 GPUs. Each step of 0.01 in `scale` adds a spare node.
name: checkpoints
base:
  datacenter: {topology: tree, fanout: [10, 10], server: {cpu: 64, ram: 1TB, gpu: 8}}
  workload: {requests: 1, walltime: 90d, containers: 100, pods: 100, gpu: 8, links: none}
  scheduler.placement: first_fit
  failures: {mtbf: 150d, repair: 20h, checkpoint: {cost: 60s, restart: 5min}}
grid:
  datacenter.scale: [1, 1.01, 1.02, 1.03, 1.06]
  failures.checkpoint.interval: [10min, daly, 8h]
repetitions: 10
metric: goodput
baseline: scale=1, interval=daly
