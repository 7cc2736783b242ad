# Where does it pay to place a request's pods near each other, and where does it not?
name: locality
base:
  datacenter: {k: 8}        # 128 servers of 24 cores, in racks of 4
  workload: {requests: 1500, arrival_window: 3000, containers: 12, pods: 12, cpu: [1, 4]}
  scheduler: {dispatch: immediate}
variants:
  small: {workload: {requests: 8000, arrival_window: 1000, containers: 4, pods: 2, cpu: [0.1, 1], bandwidth: [1Mbps, 100Mbps]}}
  over-a-server: {workload.bandwidth: &all [1Mbps, 60Mbps]}      # a request needs up to 39 cores
  over-a-rack: &ring                                             # a request needs up to 156 cores
    workload: {requests: 360, containers: 48, pods: 48, links: ring, bandwidth: [50Mbps, 500Mbps]}
  tree:
    datacenter: &tree {topology: tree, fanout: [8, 4, 4], bandwidth: [1Gbps, 4Gbps, 8Gbps]}
    workload.bandwidth: *all
  tree-over-a-rack: {<<: *ring, datacenter: *tree}
  bcube:
    datacenter: &bcube {topology: bcube, n: 5, level: 2}
    workload.bandwidth: *all
  bcube-over-a-rack: {<<: *ring, datacenter: *bcube}
  bcube-dense:                                                   # every pair of 48 pods talks
    datacenter: *bcube
    workload: {requests: 360, containers: 48, pods: 48, bandwidth: [1Mbps, 8Mbps]}
  cpu-bound: {workload: {requests: 2250, bandwidth: [1Mbps, 3Mbps]}}
grid:
  scheduler.placement: [locality, topsis, ahp, ahp_published, best_fit, worst_fit, first_fit]
repetitions: 10
metric: acceptance_ratio
baseline: placement=topsis
