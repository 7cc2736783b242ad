# On oversubscribed hosts, does it help if tenants move pods before the provider moves whole nodes?
# The workloads are synthetic, fitted to Table 1 of the paper on container migrations.
# For an OpenDC trace: --set workload.trace=FOLDER
name: migrations
base:
  datacenter: {topology: tree, fanout: [64, 32], server: {cpu: 64, ram: 2560GB}}
  workload: {generator: azure_synthetic, max_requests: 25000}  # Google's trace has a million
  scheduler: {placement: worst_fit}
  virtualization: {tenants: 5, use: 0.85, node: {cpu: 32, ram: 256GB}}
grid:
  workload.generator: [azure_synthetic, google_synthetic, bitbrains_synthetic]
  virtualization.start: [spread, packed]
  virtualization.ratio: [3, 4, 5]
  virtualization.migration: [none, vm, pod]
repetitions: 20
metric: p90_total_time
baseline: vm
