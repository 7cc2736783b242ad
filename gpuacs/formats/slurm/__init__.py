"""Readers of a Slurm site's own files: its configuration, accounts and reservations."""

from typing import NamedTuple


class SlurmPaths(NamedTuple):
    """The files of a site. Configurations with the same files share one reading of them."""

    conf: str | None = None
    accounts: tuple[str, ...] | None = None
    reservations: str | None = None
    usage: str | None = None
