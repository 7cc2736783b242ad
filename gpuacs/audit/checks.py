"""The checks of an audit, in order."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpuacs.audit import (
    attempts,
    capacity,
    elastic,
    interference,
    metrics,
    requests,
    site,
    tables,
    timeline,
)
from gpuacs.audit.files import SLOWDOWNS, Files, read
from gpuacs.audit.findings import Finding, Violations, finding
from gpuacs.audit.replay import Replay
from gpuacs.audit.schedule import StoredSchedule
from gpuacs.audit.virtualization import check_nodes


class AuditedRun(StoredSchedule):
    """A stored schedule, with the values that several checks derive from it."""

    @cached_property
    def by_attempt(self) -> StoredSchedule:
        """The same run, with each attempt as a request."""
        preempts = "preemption" in self.features
        return StoredSchedule(attempts.as_requests(self.files)) if preempts else self

    @property
    def is_replayable(self) -> bool:
        """Whether the tables say where everything ran. They give no host for a requeued attempt."""
        return not {"virtualization", "preemption"} <= self.features or (
            self.files.tables["allocations"].is_empty()
        )

    @cached_property
    def replay(self) -> Replay:
        return Replay(self.by_attempt)

    @cached_property
    def server_usage(self) -> capacity.Usage:
        hosts = self.replay.hosts
        return hosts.usage() if hosts else capacity.of_servers(self.by_attempt)

    @cached_property
    def network_usage(self) -> capacity.Usage:
        return capacity.of_network(self.by_attempt)

    @cached_property
    def gauges(self) -> timeline.Gauges:
        usages = self.server_usage, self.network_usage
        return timeline.gauges_of(self, self.by_attempt, *usages, self.replay.hosts)

    @cached_property
    def figures(self) -> metrics.ExpectedMetrics:
        busy = self.server_usage.busy
        return metrics.figures_of(self, self.by_attempt, self.replay, self.gauges, busy)


class Check(NamedTuple):
    """What a check claims, and the function that finds its violations."""

    claim: str
    find: Callable[[AuditedRun], Iterable[Violations]]
    needs: tuple[str, ...] = ()  # features: if any are given, a run must have one of them


ELASTIC, INTERFERENCE, VIRTUAL = ("elastic",), ("interference",), ("virtualization",)
SITE = ("site",)
CHECKS = {
    "values": Check("no value is missing, NaN, negative or unknown", tables.values),
    "names": Check("names are unique, and every row belongs to a listed request", tables.names),
    "outcomes": Check("accepted requests hold all they need, and others nothing", tables.outcomes),
    "attempts": Check("the attempts agree with the requests", attempts.check),
    "times": Check(
        "starts keep to submits and deadlines, and finishes follow",
        lambda run: requests.times(run.by_attempt),
    ),
    "pods": Check("each pod is on one server", requests.pods),
    "grants": Check("each grant lies in its range", requests.grants),
    "paths": Check("paths follow the network between the right servers", requests.paths),
    "partition": Check(
        "pods keep to their partitions and whole nodes",
        lambda run: site.partitions(run.by_attempt),
        SITE,
    ),
    "limits": Check("no start passes a limit", lambda run: site.limits(run.by_attempt), SITE),
    "closures": Check(
        "only its owners run in a closure", lambda run: site.closures(run.by_attempt), SITE
    ),
    "tree": Check("the network is a tree", elastic.tree, ELASTIC),
    "jobs": Check("each VM takes a slot, and each job its option's time", elastic.jobs, ELASTIC),
    "clusters": Check("reservations follow from where the VMs are", elastic.clusters, ELASTIC),
    "classes": Check("every pair of classes has a speed", interference.classes, INTERFERENCE),
    "nodes": Check("pods and moves name nodes and hosts that exist", check_nodes, VIRTUAL),
    "clashes": Check("classes that clash never meet", lambda run: run.replay.clashes, INTERFERENCE),
    "moves": Check("each move is allowed, and is as listed", lambda run: run.replay.moves, VIRTUAL),
    "shares": Check(
        "a job on shared links ends when its work is done",
        lambda run: run.replay.check_shares(),
        ELASTIC,
    ),
    "work": Check(
        "a request ends when its work is done, or it overruns",
        lambda run: run.replay.check_work(),
        SLOWDOWNS,
    ),
    "servers": Check(
        "no server or node is ever over its CPU, memory or GPUs",
        lambda run: run.server_usage.overloads,
    ),
    "network": Check(
        "no physical link is ever over its bandwidth", lambda run: run.network_usage.overloads
    ),
    "summary": Check("the metrics match the tables", lambda run: metrics.check(run, run.figures)),
    "timeline": Check("its means match the tables", lambda run: timeline.check(run, run.gauges)),
}
# The checks after one of these rely on it, and are skipped if it fails.
PREREQUISITES = ("values", "names", "outcomes", "tree", "classes", "nodes")


@dataclass(frozen=True)
class Audit:
    """The outcome of every check of one run."""

    rows: dict[str, int]  # by table
    findings: list[Finding]
    unchecked: dict[str, str]  # the metrics that the check of the summary left out, and why

    @property
    def violations(self) -> int:
        return sum(each.count or 0 for each in self.findings)


def audit_files(files: Files) -> Audit:
    """Make every check that the run's features call for."""
    run, findings, can_check = AuditedRun(files), [], True
    preempts = "preemption" in files.features
    for name, check in CHECKS.items():
        if check.needs and files.features.isdisjoint(check.needs):
            continue
        if can_check:
            findings.append(finding(name, check.claim, check.find(run)))
            is_needed = name in PREREQUISITES or (name == "attempts" and preempts)
            can_check = not (is_needed and findings[-1].count)
            can_check &= name != "nodes" or run.is_replayable
        else:
            findings.append(Finding(name, check.claim, None, []))
    rows = {name: len(table) for name, table in files.tables.items()}
    return Audit(rows, findings, metrics.unchecked(files, run.figures) if can_check else {})


def audit(folder: Path) -> Audit:
    """Audit a run's folder. Raise an InputError if it does not hold a readable result."""
    return audit_files(read(folder))
