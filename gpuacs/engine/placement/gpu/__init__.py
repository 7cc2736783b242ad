"""The placements for pods that share GPUs."""
