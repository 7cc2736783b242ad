# What do 20% more nodes buy, and who gains and who loses if fair share outweighs age?
# For your own site, add --set workload.trace=FILE --set slurm.conf=FILE --set slurm.accounts=FILE
name: slurm-site
base: slurm-site
variants:
  today: {}
  20% more nodes: {datacenter.scale: 1.2}
  fair share first: {slurm.parameters.PriorityWeightFairshare: 100000}
metric: p95_delay
baseline: today
