# How does the time to place one request grow with its containers and with the servers?
# Section 5.2 of the GPUACS paper: up to 262,144 containers on up to 24,334 servers.
name: scalability
base:
  # The containers are so small that even the 16 servers of k = 4 hold the largest request.
  workload: {requests: 1, links: none, cpu: 1m, ram: 10MB}
  # With a weight on fragmentation they would fill a few servers, and no ranking would reach the rest.
  scheduler: {weights: {cpu: 0.5, ram: 0.5}}
grid:
  scheduler.placement: [ahp_published, topsis]
  datacenter.k: [4, 8, 16, 24, 32, 40, 46]
  # Both keys take the same value, so that each container is placed by itself.
  workload.containers, workload.pods: [1, 4, 16, 64, 256, 1024, 4096, 16384, 65536, 262144]
repetitions: 3
time_limit: 900
metric: engine_seconds
