name: second-tuning
repetitions: 2
time_limit: null
metric: server_fragmentation
baseline: base
variants:
  tuned (trial 1):
    seed: 2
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
      requests: 20
      arrival_window: 1000
      walltime: [1, 200]
      containers: 4
      pods: 2
      links: all
      cpu: [0.1, 1]
      ram: [25MB, 1GB]
      gpu: [0, 0]
      bandwidth:
        choice: [0bps, 160kbps, 710kbps, 2950kbps, 4080kbps, 5090kbps]
      deadline_factor: null
      runtime_factor: null
    scheduler:
      placement: best_fit
      weights: network
      queue: fcfs
      dispatch: greedy
      routing: widest
      on_no_route: retry
      groups: none
  base:
    seed: 2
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
      requests: 20
      arrival_window: 1000
      walltime: [1, 200]
      containers: 4
      pods: 2
      links: all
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
      on_no_route: retry
      groups: none
