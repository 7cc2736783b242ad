# Do placements that look at the network make requests wait less?
# Section 5.3 of the GPUACS paper: 6,000 requests on 2,000 servers.
name: placement
base:
  datacenter: {k: 20}
  workload:
    requests: 6000
    arrival_window: 500
    walltime: [1, 250]
    bandwidth: [1Mbps, 50Mbps]
  scheduler: {on_no_route: give_up}  # the paper tries no other servers
variants:
  consolidation: {scheduler: {placement: best_fit, routing: shortest}}
  high-availability: {scheduler: {placement: worst_fit, routing: shortest}}
  ahp-published: {scheduler.placement: ahp_published}
  ahp: {scheduler.placement: ahp}
  topsis: {scheduler.placement: topsis}
repetitions: 10
baseline: consolidation
published:
  source: Rodrigues et al., "Time-constrained and network-aware containers scheduling in GPU era", Table 5 (another program, on other hardware)
  values:
    consolidation: {engine_seconds: 79.38}
    high-availability: {engine_seconds: 47.80}
    ahp-published: {engine_seconds: 6.90}
    topsis: {engine_seconds: 3.48}
