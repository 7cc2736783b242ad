"""All that a Slurm site's files say, read once for any number of configurations."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Self

from gpuacs.formats.slurm import SlurmPaths
from gpuacs.formats.slurm.accounts import Accounts, Association
from gpuacs.formats.slurm.conf import Conf, ConfReader
from gpuacs.formats.slurm.lines import Line
from gpuacs.formats.slurm.reservations import Reservation, read_reservations
from gpuacs.formats.slurm.sacctmgr import AccountsReader, read_usage
from gpuacs.storage.urls import local_file, name_of


@dataclass(frozen=True, eq=False)
class SlurmFiles:
    conf: Conf | None = None
    accounts: dict[str, Accounts] = field(default_factory=dict)  # by cluster
    reservations: list[tuple[Line, Reservation]] = field(default_factory=list)
    usage: dict[Association, float] = field(default_factory=dict)
    digest: str = ""  # of what the files say, whatever their paths and spelling
    paths: tuple[str, ...] = ()  # of all the files that were read
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, given: SlurmPaths) -> Self:
        """Read the files, or raise an InputError with the file, line and cause."""
        conf, accounts, reservations, usage = None, {}, [], {}
        paths, notes = list[str](), list[str]()
        if given.conf:
            conf = (conf_reader := ConfReader(local_file(given.conf))).read()
            paths += map(name_of, conf_reader.paths)
            notes += conf_reader.notes
        if given.accounts:
            accounts = (reader := AccountsReader()).read(map(local_file, given.accounts))
            notes += reader.notes
        if given.reservations:
            reservations = read_reservations(local_file(given.reservations), notes)
        if given.usage:
            usage = read_usage(local_file(given.usage))
        paths += filter(None, (*(given.accounts or ()), given.reservations, given.usage))
        content = [
            conf and [vars(conf), list(conf.partitions)],  # their order decides the default
            [
                (cluster, sorted(each.associations.items()), each.qos, each.default_accounts)
                for cluster, each in accounts.items()
            ],
            [each for _, each in reservations],
            sorted(usage.items()),
        ]
        digest = hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode())
        return cls(
            conf, accounts, reservations, usage, digest.hexdigest(), tuple(paths), tuple(notes)
        )
