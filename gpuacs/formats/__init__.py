"""Readers of users' files: workloads and data centres."""
