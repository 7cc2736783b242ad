# Elastic jobs, which run faster with more bandwidth. All arrive at once.
# Every setting of that model is at its default.
seed: 1
datacenter:
  topology: tree
  fanout: [40, 20, 2]       # 1,600 servers
  server: {cpu: 4}          # each VM takes one core
  bandwidth: [1Gbps, 8Gbps, 32Gbps]
workload:                   # to take sizes and network shares from a SWIM trace, add --trace
  generator: elastic
  requests: 1500
  mean_vms: 25
  network_share: [0, 1]     # the share of a job's time in the network, at nominal bandwidth
  bandwidth: [100Mbps, 400Mbps]   # the nominal bandwidth of each VM
  walltime: [30, 300]       # at the nominal bandwidth
  reward: [100, 1000]
  max_deadline_factor: 10
  arrival_window: 0
scheduler:
  dispatch: jsa             # jsa | oktopus_edf | oktopus | psp
  priority: reward_per_time_left  # only for jsa; or reward_per_work | reward | deadline
