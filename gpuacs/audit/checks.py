"""The checks of an audit, in order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gpuacs.audit import capacity, grants, paths, rows, summary, timeline, times, values
from gpuacs.audit.elastic import clusters, jobs, shares
from gpuacs.audit.figure import Figure
from gpuacs.audit.files import Files, read
from gpuacs.audit.findings import Finding, Violations, finding
from gpuacs.audit.gauges import Gauge, gauges_of
from gpuacs.audit.holdings import events_of
from gpuacs.audit.neighbours import interference, layers, migrations
from gpuacs.audit.neighbours.figures import figures_of, host_gauges
from gpuacs.audit.schedule import schedule_of

CLAIMS = {
    "values": "no value is missing, NaN, negative or unknown",
    "names": "names are unique, and every row belongs to a listed request",
    "outcomes": "accepted requests hold all they need, and rejected ones nothing",
    "times": "starts keep to submits and deadlines; finishes and statuses follow",
    "pods": "each pod is on one server",
    "grants": "each grant lies in its range",
    "paths": "paths follow the network between the right servers",
    "servers": "no server is ever over its CPU, memory or GPUs",
    "network": "no physical link is ever over its bandwidth",
    "summary": "every metric matches the tables",
    "timeline": "the timeline matches the tables",
}
ELASTIC_CLAIMS = {
    **{name: CLAIMS[name] for name in ("values", "names", "outcomes", "times")},
    "tree": "the network is a tree",
    "jobs": "each VM takes a slot, and a job runs for the time of its option",
    "clusters": "each link's reservation follows from the VMs on its two sides",
    "shares": "a job that reserves nothing ends when its shares have done its work",
    **{name: CLAIMS[name] for name in ("servers", "network", "summary", "timeline")},
}
FIRST_CLAIMS = dict(list(CLAIMS.items())[:7])
WORK = {"work": "every request ends just when it has done its work"}
INTERFERENCE_CLAIMS = {
    **FIRST_CLAIMS,
    "classes": "every class has a speed beside every other",
    "clashes": "classes that cannot share a server never do",
    **WORK,
    **CLAIMS,
}
VIRTUAL_CLAIMS = {
    **FIRST_CLAIMS,
    "nodes": "pods and moves name nodes and hosts that exist",
    "moves": "each move is allowed, and takes what it lists from where that is",
    **WORK,
    **CLAIMS,
    "servers": "no node is ever over its size, nor a host over its ratio or memory",
}
# The checks after one of these rely on it, and are skipped if it fails.
FOUNDATIONS = ("values", "names", "outcomes", "tree", "classes", "nodes")


@dataclass(frozen=True)
class Audit:
    rows: dict[str, int]  # by table
    findings: list[Finding]

    @property
    def violations(self) -> int:
        return sum(each.count or 0 for each in self.findings)


def checks(files: Files) -> Iterator[tuple[str, Iterable[Violations]]]:
    yield "values", values.check(files)
    schedule = schedule_of(files)
    yield "names", rows.names(schedule)
    yield "outcomes", rows.outcomes(schedule)
    yield "times", times.check(schedule)
    hops, events = paths.hops_of(schedule), events_of(schedule.requests)
    if files.is_elastic:
        yield "tree", clusters.tree(schedule)
        yield "jobs", jobs.check(schedule)
        crossings = clusters.crossings_of(schedule)
        yield "clusters", clusters.check(schedule, crossings)
        yield "shares", shares.check(schedule, crossings)
    else:
        yield "pods", grants.pods(schedule)
        yield "grants", grants.ranges(schedule)
        yield "paths", paths.check(schedule, hops)
    figures: dict[str, Figure] = {}
    of_hosts: dict[str, Gauge | None] = {}
    if "nodes" in schedule.extras:
        pods = layers.pods_of(schedule)
        moves = layers.moves_of(schedule, pods)
        yield "nodes", layers.check(schedule, pods, moves)
        replay = migrations.Replay(schedule, pods, moves)
        yield "moves", replay.faults.found()
        yield "work", replay.work.faults.found()
        figures, of_hosts = figures_of(schedule, replay), host_gauges(schedule, replay)
        servers = replace(
            capacity.Tally(schedule, events, schedule.servers).usage,
            overloads=replay.overloads.found(),
        )
    else:
        servers = capacity.of_servers(schedule, events)
    if "interference" in schedule.extras:
        yield "classes", interference.classes(schedule)
        crowd = interference.Replay(schedule, events)
        yield "clashes", crowd.clashes.found()
        yield "work", crowd.work.faults.found()
        figures = crowd.figures
    yield "servers", servers.overloads
    network = capacity.of_network(schedule, events, hops)
    yield "network", network.overloads
    gauges = gauges_of(schedule, events, servers, network) | of_hosts
    yield "summary", summary.check(files.summary, schedule, gauges, servers.busy, figures)
    yield "timeline", timeline.check(schedule, gauges)


def audit_files(files: Files) -> Audit:
    claims = dict(ELASTIC_CLAIMS if files.is_elastic else CLAIMS)
    if "interference" in files.tables or "nodes" in files.tables:
        claims = dict(VIRTUAL_CLAIMS if "nodes" in files.tables else INTERFERENCE_CLAIMS)
    if not files.lists_watts:
        claims["summary"] += ", except that servers.parquet has no watts to check energy by"
    findings = {name: Finding(name, claim, None, []) for name, claim in claims.items()}
    for name, found in checks(files):
        findings[name] = finding(name, claims[name], found)
        if findings[name].count and name in FOUNDATIONS:
            break
    return Audit({name: len(table) for name, table in files.tables.items()}, [*findings.values()])


def audit(folder: Path) -> Audit:
    """Raises an InputError if the folder does not hold a readable result of a run."""
    return audit_files(read(folder))
