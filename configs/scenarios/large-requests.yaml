# Requests that are too large for one server, so their traffic must cross the network.
datacenter:
  k: 8                      # 128 servers of 24 cores
workload:
  requests: 1500
  arrival_window: 3000
  containers: 12
  pods: 12                  # every pair has a link
  cpu: [1, 4]
  bandwidth: [1Mbps, 60Mbps]
scheduler:
  dispatch: immediate       # a request that cannot start on arrival is rejected
