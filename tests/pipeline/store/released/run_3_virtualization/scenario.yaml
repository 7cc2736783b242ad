seed: 1
datacenter:
  topology: fat_tree
  server:
    cpu: 24
    ram: 256GB
    gpu: 0
    power: null
  k: 4
  bandwidth: 1Gbps
workload:
  generator: containers
  requests: 12
  arrival_window: 5
  walltime: [1, 200]
  containers: 4
  pods: 2
  links: none
  cpu: [0.1, 1]
  ram: [25MB, 1GB]
  gpu: [0, 0]
  bandwidth:
    choice: [0bps, 160kbps, 710kbps, 2950kbps, 4080kbps, 5090kbps]
  deadline_factor: null
  runtime_factor: null
scheduler:
  placement: ahp
  weights: network
  queue: fcfs
  dispatch: greedy
  routing: widest
  groups: none
virtualization:
  tenants: 2
  ratio: 3.0
  node:
    cpu: null
    ram: null
    gpu: 0
  nodes: null
  start: spread
  migration: pod
  penalty: 60
  use: null
