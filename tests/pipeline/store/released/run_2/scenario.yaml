seed: 1
datacenter:
  topology: tree
  server:
    cpu: 4
    ram: 256GB
    gpu: 0
    power: null
  fanout: [4, 4]
  bandwidth: 1Gbps
workload:
  generator: elastic
  arrival_window: 0
  walltime: [30, 300]
  bandwidth: [100Mbps, 400Mbps]
  reward: [100, 1000]
  max_deadline_factor: 10.0
  requests: 8
  mean_vms: 25
  network_share: [0.0, 1.0]
scheduler:
  dispatch: psp
