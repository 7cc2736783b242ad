# Bandwidth runs out before CPU does, so it matters whether a placement looks at the network.
datacenter:
  k: 8                      # 128 servers
workload:
  requests: 8000
  bandwidth: [1Mbps, 100Mbps]
scheduler:
  dispatch: immediate       # a request that cannot start on arrival is rejected
