"""Building the engine's state from a data centre, a workload and a scheduler. Start at `world`."""
