# Which AHP weights accept the most requests when the network is the bottleneck?
# Run it with: gpuacs tune tune-weights
name: tune-weights
base: large-requests
tune: {maximize: acceptance_ratio, trials: 200, search: {scheduler.weights: simplex}}
repetitions: 3
