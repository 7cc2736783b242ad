# Requests of two pods that talk a lot. Links fill up unless the pods share a server.
datacenter:
  k: 8                      # 128 servers
workload:
  requests: 8000
  bandwidth: [1Mbps, 100Mbps]
scheduler:
  dispatch: immediate       # a request that cannot start on arrival is rejected
