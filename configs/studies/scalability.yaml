# How does the engine's time grow with the containers and the servers?
# Section 5.2 of the GPUACS paper: up to 262,144 containers on up to 24,334 servers.
name: scalability
base:
  workload:
    containers: 1
    pods: 1
    links: none
    walltime: 1
    cpu: [1, 8]
    ram: [1GB, 8GB]
  scheduler: {on_no_route: give_up}  # the paper tries no other servers
grid:
  scheduler.placement: [ahp_published, topsis]
  datacenter.k: [4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 46]
  # Both keys take the same value, so that about one request arrives each second.
  workload.requests, workload.arrival_window: [1, 4, 16, 64, 256, 1024, 4096, 16384, 65536, 262144]
repetitions: 10
time_limit: 900
metric: engine_seconds
