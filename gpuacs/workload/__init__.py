"""Workloads as arrays: the generator, the readers, and what reshapes a trace."""
