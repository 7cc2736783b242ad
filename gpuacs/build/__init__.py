"""From a data centre, a workload and a scheduler to the engine's state. Start at `world`."""
