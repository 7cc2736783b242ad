"""Readers of a Slurm site's own files: its configuration, accounts and reservations."""
