"""The placements for pods that share GPUs. Start at `choose`."""
