"""A sweep's folder: its lock, the runs that it holds and its tables."""
