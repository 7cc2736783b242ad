"""Finding each job's association, partition and QOS, once for all jobs that name the same."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuacs.engine.codes import Status
from gpuacs.engine.language import Int64s
from gpuacs.formats.slurm.accounts import ROOT, Accounts, Association
from gpuacs.formats.slurm.keys import Settings
from gpuacs.site.slurm.rules import Rules
from gpuacs.workload.arrays import Workload
from gpuacs.workload.splitting import distinct

NO_USER = "(no user)"
MOST_NAMED = 8


def column(workload: Workload, name: str, table: str = "requests") -> Any:
    """Return an optional column as a Series, or None. A generated workload needs no Polars."""
    return {each.name: each for each in workload.other_columns.get(table, ())}.get(name)


def numbers(series: Any, default: int, rows: int) -> Int64s:
    """Return a column of numbers or truths, with a default where it or a value is missing."""
    if series is None:
        return np.full(rows, default, np.int64)
    return np.array(series.cast(int).fill_null(default).to_numpy(), np.int64)


def combinations(columns: Iterable[Any], rows: int) -> tuple[list[tuple[str, ...]], Int64s]:
    """Return the distinct rows of some columns of text, and which each row is. None is ""."""
    codes, texts = [], []
    for series in columns:
        codes.append(numbers(None if series is None else series.rank("dense"), 0, rows))
        texts.append(["", *(() if series is None else series.drop_nulls().unique().sort())])
    found, inverse, _ = distinct(np.column_stack(codes))
    named = [tuple(map(list.__getitem__, texts, row)) for row in found.tolist()]
    return named, inverse


class Findings:
    """Counts of jobs that were treated in a way that the user should know of, by cause."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, what: str, name: str, jobs: Any) -> None:
        if jobs:
            self.counts[what][name] += int(jobs)

    def notes(self) -> list[str]:
        notes = []
        for what, counts in self.counts.items():
            named = [f"{n[:80]}: {c:,}" for n, c in counts.most_common(MOST_NAMED) if n]
            more = [f"and {len(counts) - MOST_NAMED:,} more"] * (len(counts) > MOST_NAMED)
            detail = f" ({', '.join(named + more)})" if named else ""
            notes.append(f"{what}: {counts.total():,}{detail}")
        return notes


class Group(NamedTuple):
    """Jobs that Slurm's rules cannot tell apart, except by their sizes."""

    association: Association
    partition: str
    qos: str


class Jobs:
    """A workload's requests in groups. Unknown associations are added to `accounts`."""

    def __init__(self, workload: Workload, rules: Rules, findings: Findings) -> None:
        self.rules, self.findings, self.count = rules, findings, workload.requests
        self.known = rules.accounts or Accounts({Association(ROOT): {}}, of_user={})
        self.accounts = Accounts(dict(self.known.associations), self.known.qos)
        self.partition_names = {name.lower(): name for name in rules.partitions}
        labels = ("cluster", "user", "account", "partition", "qos")
        named, named_as = combinations((column(workload, each) for each in labels), self.count)
        clusters = {each[0].lower() for each in named} - {""}
        own = rules.parameters.get("ClusterName")
        foreign = clusters - {own} if own in clusters else set()
        groups: dict[Group, int] = {}
        group_of, refused = [], []
        for (cluster, *names), jobs in zip(named, np.bincount(named_as).tolist(), strict=True):
            if cluster.lower() in foreign:
                findings.add(f"jobs that are refused, as the cluster is {own}", cluster, jobs)
                group, is_open = Group(Association(ROOT), "", ""), False
            else:
                cause = "jobs of several clusters, which all run on this one"
                findings.add(cause, cluster, jobs * (len(clusters) > 1 and not foreign))
                group = self.group(names, jobs)
                is_open = self.is_open(group.partition, jobs)
            group_of.append(groups.setdefault(group, len(groups)))
            refused.append(not is_open)
        self.groups = list(groups)
        self.group_of: Int64s = np.array(group_of, np.int64)[named_as]
        self.refused = np.array(refused, np.int8)[named_as] * np.int8(Status.NO_PARTITION)

    def each(self, value: Callable[[Group], Any], kind: DTypeLike = np.float64) -> NDArray[Any]:
        """Return a function of each request's group."""
        return np.array([value(group) for group in self.groups], kind)[self.group_of]

    def partition(self, group: Group) -> Settings:
        return self.rules.partitions.get(group.partition, {})

    def ordered_qos(self, group: Group) -> list[tuple[str, Settings]]:
        """Return the partition's QOS and the job's, with the one that overrides the other first."""
        names = [self.partition(group).get("QOS", ""), group.qos]
        if "overpartqos" in self.rules.qos(group.qos).get("Flags", ()):
            names.reverse()
        return [(name, self.rules.qos(name)) for name in dict.fromkeys(names) if name]

    def inherited(self, association: Association, key: str, default: Any = None) -> Any:
        """Return a setting of an association, or of the nearest account above it that has it."""
        above = map(self.accounts.associations.__getitem__, self.accounts.lineage(association))
        return next((each[key] for each in above if key in each), default)

    def partition_named(self, given: str) -> str | None:
        """Return the first of a job's partitions that exists."""
        for name in given.split(","):
            if name in self.rules.partitions:
                return name
            if name.lower() in self.partition_names:
                return self.partition_names[name.lower()]
        return None

    def is_open(self, partition: str, jobs: int) -> bool:
        state = self.rules.partitions.get(partition, {}).get("State", "up")
        if state != "up":
            cause = "jobs that are refused, as their partition's State is not UP"
            self.findings.add(cause, partition, jobs)
        return state == "up" and (bool(partition) or not self.rules.conf)

    def group(self, names: list[str], jobs: int) -> Group:
        """Return the group of some jobs that name this user, account, partition and QOS."""
        user, account, partition, qos = names
        found, default = self.partition_named(partition), self.rules.default_partition
        if not found and self.rules.conf and not default:
            cause = "jobs that are refused, as their partition is unknown and none is the default"
            self.findings.add(cause, partition or "none given", jobs)
        elif not found and self.rules.conf and partition:
            self.findings.add(f"jobs of an unknown partition, run in {default}", partition, jobs)
        found = found or (default if self.rules.conf or not partition else None) or ""
        association = self.association(user.lower(), account.lower(), found.lower(), jobs)
        if not qos:
            allowed = self.inherited(association, "QOS", ())
            only = allowed[0] if len(allowed) == 1 else "normal"
            qos = self.inherited(association, "DefaultQOS", only)
        elif self.rules.accounts and qos.lower() not in self.known.qos:
            self.findings.add("jobs of an unknown QOS, given no priority or limit", qos, jobs)
        return Group(association, found, qos.lower())

    def association(self, user: str, account: str, partition: str, jobs: int) -> Association:
        """Return the association that a job is charged to. One that is unknown gets one share."""
        account, user = account or self.known.default_accounts.get(user, ROOT), user or NO_USER
        for each in (Association(account, user, partition), Association(account, user)):
            if each in self.known.associations:
                return each
        if self.rules.accounts and Association(account) not in self.known.associations:
            self.findings.add("jobs of an unknown account, given one share", account, jobs)
        elif self.rules.accounts:
            cause = "jobs of a user who is unknown in their account, given one share"
            self.findings.add(cause, f"{user} in {account}", jobs)
        for each in (Association(account), Association(account, user)):
            self.accounts.associations.setdefault(each, {})
        return Association(account, user)
