"""gpuacs against its peers, in one run on one core: `python -m benchmarks`."""
