"""Workloads: their frames and arrays, the generators, and the shaping of traces."""
