"""Choosing a pod's server: filter, score, select. A policy is a file that fills `scratch.score`."""
