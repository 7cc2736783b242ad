"""The checks of an audit, in order."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from gpuacs.audit import (
    attempts,
    capacity,
    elastic,
    interference,
    metrics,
    parts,
    requests,
    restarts,
    site,
    tables,
    timeline,
)
from gpuacs.audit.amounts import SECONDS
from gpuacs.audit.expected import ExpectedMetrics
from gpuacs.audit.files import REPLAYED, Files, StoredFiles, open_run
from gpuacs.audit.findings import Finding, Violations, finding
from gpuacs.audit.flows import FlowReplay
from gpuacs.audit.replay import Replay
from gpuacs.audit.schedule import StoredSchedule
from gpuacs.audit.virtualization import check_nodes


class AuditedRun(StoredSchedule):
    """A stored schedule, with the values that several checks derive from it."""

    @cached_property
    def by_attempt(self) -> StoredSchedule:
        """The same run, with each attempt as a request."""
        is_split = "restarts" in self.features
        return StoredSchedule(attempts.as_requests(self.files)) if is_split else self

    @cached_property
    def flows(self) -> FlowReplay:
        (replay := FlowReplay(self.by_attempt)).run()
        return replay

    def check_flows(self) -> Iterator[Violations]:
        times = self.by_attempt.requests.select(pl.col("finish").max() - pl.col("submit").min())
        yield from self.flows.check_lanes(times.item() or 0)
        yield from self.flows.check_links()
        if self.features.isdisjoint((*REPLAYED, "power_down")):
            yield from self.flows.check_requests()

    def obstacle(self, check: str) -> str | None:
        """Return why the tables do not allow a check, if they do not."""
        features, restarted = self.features, "restarts" in self.features
        if "virtualization" in features and restarted and self.files.tables["allocations"].height:
            return "an earlier attempt's hosts are not stored" if check in OF_HOSTS else None
        if check == "outages" and "virtualization" in features:
            return "it is nodes that fail, and pods move between them"
        if check == "work" and "max_min" in features:
            return "the speeds that shared links give are not stored"
        if (
            check in {"flows", "shares"}
            and restarted
            and attempts.with_lost_paths(self.files).height
        ):
            return "the paths before an interruption or a rerouting are not stored"
        return None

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
    def figures(self) -> ExpectedMetrics:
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
    "progress": Check(
        "each attempt keeps no more work than it did", restarts.progress, ("restarts",)
    ),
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
    "outages": Check(
        "nothing is used while it is down",
        lambda run: restarts.outages(run, run.by_attempt),
        ("failures",),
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
        REPLAYED,
    ),
    "flows": Check("shared links are shared fairly", AuditedRun.check_flows, ("max_min",)),
    "devices": Check(
        "no GPU is given out twice", lambda run: capacity.devices(run.by_attempt), ("shared_gpus",)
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
# Each of these looks at one request at a time.
OF_ONE_REQUEST = ("values", "names", "outcomes", "attempts", "pods", "grants", "paths")
OF_HOSTS = ("outages", "clashes", "moves", "work", "devices", "servers", "summary", "timeline")


@dataclass(frozen=True)
class Audit:
    """The outcome of every check of one run."""

    rows: dict[str, int]  # by table
    findings: list[Finding]
    unchecked: dict[str, str]  # the metrics that the check of the summary left out, and why

    @property
    def violations(self) -> int:
        return sum(each.count or 0 for each in self.findings)


def audit_run(run: AuditedRun, passed: Collection[str] = ()) -> Audit:
    """Make every check that the run's features call for, but those that it has `passed`."""
    files, findings, can_check = run.files, [], True
    needed = {*PREREQUISITES, *["attempts"] * ("restarts" in files.features)}
    for name, check in CHECKS.items():
        if check.needs and files.features.isdisjoint(check.needs):
            continue
        if name in passed:
            findings.append(Finding(name, check.claim, 0, []))
        elif not can_check:
            findings.append(Finding(name, check.claim, None, []))
        elif reason := run.obstacle(name):
            findings.append(Finding(name, f"{check.claim}: unchecked, since {reason}", None, []))
        else:
            findings.append(finding(name, check.claim, check.find(run)))
            can_check = not (name in needed and findings[-1].count)
            if name == "flows" and run.flows.until is not None:
                claim = f"{check.claim}, until {SECONDS.show(run.flows.until)}"
                findings[-1] = replace(findings[-1], claim=claim)
    rows = {name: len(table) for name, table in files.tables.items()}
    has_figures = can_check and not run.obstacle("summary")
    return Audit(rows, findings, metrics.unchecked(files, run.figures) if has_figures else {})


def audit_files(files: Files) -> Audit:
    return audit_run(AuditedRun(files))


def check_part(read: Callable[[], Files]) -> parts.Kept | None:
    """Return what is kept of a part, or None if it breaks a rule."""
    part = AuditedRun(read())
    is_faulty = any(found.count for name in OF_ONE_REQUEST for found in CHECKS[name].find(part))
    return None if is_faulty else parts.kept_of(part)


def audit_in_parts(stored: StoredFiles) -> Audit | None:
    """Audit a run with plain features a part at a time.

    Return None if a part breaks a rule, so that the audit of the whole describes what is wrong.
    """
    shared, remains = stored.read(without=parts.OF_REQUESTS), parts.Remains()
    if (split := parts.parts_of(stored, shared)) is None:
        return None
    with ThreadPoolExecutor(parts.PARTS_AT_ONCE) as threads:
        for kept in threads.map(check_part, split):
            if kept is None:
                threads.shutdown(cancel_futures=True)
                return None
            remains.add(kept)
    run = AuditedRun(replace(shared, tables=shared.tables | {"attempts": remains.take("attempts")}))
    # These stand for the attributes that it would derive from whole tables.
    run.containers, run.links = remains.take("containers"), remains.take("links")
    run.hops, run.totals = remains.take("hops"), remains.take("totals")
    run.network_usage = capacity.of_network(run)
    del run.links, run.hops  # no other check reads them
    rows = {name: stored.rows(name) for name in stored.scans}
    return replace(audit_run(run, passed=OF_ONE_REQUEST), rows=rows)


def audit(folder: Path) -> Audit:
    """Audit a run's folder. Raise an InputError if it does not hold a readable result."""
    stored = open_run(folder)
    is_large = sum(map(stored.rows, parts.OF_REQUESTS)) > parts.ROWS_AT_ONCE
    may_split = is_large and parts.PLAIN_FEATURES.issuperset(stored.summary["features"])
    return (may_split and audit_in_parts(stored)) or audit_files(stored.read())
