# Jobs that trade bandwidth for time, in one batch, with every setting of that model at its default.
seed: 1
datacenter:
  topology: tree
  fanout: [40, 20, 2]       # 1,600 servers
  server: {cpu: 4}          # a core is a slot for one VM
  bandwidth: [1Gbps, 8Gbps, 32Gbps]
workload:                   # --trace with a SWIM trace gives the sizes and network shares
  generator: elastic
  requests: 1500
  mean_vms: 25
  network_share: [0, 1]     # of a job's time, at its nominal bandwidth
  bandwidth: [100Mbps, 400Mbps]   # nominal, for each VM
  walltime: [30, 300]       # at that bandwidth
  reward: [100, 1000]
  max_deadline_factor: 10
  arrival_window: 0
scheduler:
  dispatch: jsa             # jsa | oktopus_edf | oktopus | psp
  priority: reward_per_time_left  # only for jsa; or reward_per_work | reward | deadline
