"""The dispatch `slurm`: a main pass and a backfill pass, each on its own timer."""
