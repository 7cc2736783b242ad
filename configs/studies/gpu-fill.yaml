# Which placement allocates the most of a cluster's GPUs, when pods share them and never leave?
# The fill test of Weng et al. (USENIX ATC 2023).
# For your own lists: --set workload.trace=PODS --set datacenter.file=NODES
name: gpu-fill
base: shared-gpus
grid:
  scheduler.placement: [gpu_lookahead, fgd, gpu_best_fit, gpu_packing, gpu_clustering, dot_product, random]
repetitions: 10
metric: gpu_allocation
baseline: fgd
