"""Turning a data centre, a workload and a scheduler into the `World` that the engine runs."""
