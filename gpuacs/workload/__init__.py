"""Workloads as arrays, the generator, and one reader for each file format."""
