"""A trace of faults on a scenario's data centre and clock."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpuacs.build.conditions import Downtimes
from gpuacs.build.problem import Problem
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import END_OF_TIME, NONE
from gpuacs.engine.language import Int64s
from gpuacs.errors import InputError, suggestion
from gpuacs.inputs.files import InputFiles
from gpuacs.scale import HOUR
from gpuacs.scenario.combinations import NEEDS_NODES
from gpuacs.scenario.datacenter import GraphFile, InlineGraph
from gpuacs.scenario.failures import FailureSettings
from gpuacs.scenario.fields import since_1970
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.topologies import Pool
from gpuacs.text.clocks import clock_of
from gpuacs.text.units import TIME

if TYPE_CHECKING:  # it loads Polars
    from gpuacs.formats.failures import FaultTrace


def is_pool(scenario: Scenario) -> bool:
    return bool(scenario.layout.site) or isinstance(scenario.datacenter, Pool)


def node_numbers(files: InputFiles, scenario: Scenario, datacenter: Datacenter) -> dict[str, int]:
    """Return the number of each server and switch by its name. One with none goes by its number."""
    names = list(datacenter.names or ())
    if isinstance(settings := scenario.datacenter, GraphFile | InlineGraph) and names:
        names = list(settings.wire(files.graph(settings)).node_names)
    numbers = {str(node): node for node in range(len(names), datacenter.nodes)}
    return numbers | {name: node for node, name in reversed(list(enumerate(names)))}


def named_units(trace: "FaultTrace", nodes: dict[str, int], datacenter: Datacenter) -> Int64s:
    """Return the unit of each row of a plain table. A link is written as its two ends, as 3-17."""
    known = {
        "server": {name: node for name, node in nodes.items() if node < datacenter.servers},
        "switch": {name: node for name, node in nodes.items() if node >= datacenter.servers},
    }
    ends = zip(datacenter.cable_source.tolist(), datacenter.cable_target.tolist(), strict=True)
    cables = {frozenset(pair): at for at, pair in enumerate(ends)} if "link" in trace.kinds else {}

    def unit(row: int, kind: str, name: str) -> int:
        if kind == "link":
            for dash in re.finditer(" *[-\N{EN DASH}] *| +", name[:1000]):
                pair = frozenset(
                    nodes.get(end) for end in (name[: dash.start()], name[dash.end() :])
                )
                if pair in cables:
                    return datacenter.nodes + cables[pair]
            raise trace.error(row, "is no link of the data centre. Write its two ends, as in 0-16.")
        if (node := known[kind].get(name, known[kind].get(name.removesuffix(".0")))) is not None:
            return node
        names = list(known[kind])
        if not names:
            advice = "It has none."
        elif all(each == str(node) for each, node in known[kind].items()):
            advice = f"Those are numbered from {min(map(int, names))} to {max(map(int, names))}."
        else:
            advice = suggestion(name, names)
        raise trace.error(row, f"is no {kind} of the data centre. {advice}")

    rows = zip(trace.kinds, trace.names, strict=True)
    return np.array([unit(row, *each) for row, each in enumerate(rows)], np.int64)


def spread_units(trace: "FaultTrace", watched: int, servers: int) -> Int64s:
    """Return a server for each fault of another machine, or NONE if ours has too few.

    Nodes keep their numbers if they can. Otherwise they are spread evenly in the order of their
    names: by their first faults, the worst would come first, where many placements begin.
    """
    names = sorted(set(trace.names), key=lambda name: (len(name), name))
    if len(names) > watched:
        raise InputError(
            f"{trace.path}: has faults on {len(names):,} servers, which is more than {watched:,}. "
            "Set failures.trace_servers to the number that it watched (400 for InfiniteHBD's "
            "own), and the data centre gets its share of them."
        )
    if all(re.fullmatch("[0-9]{1,9}", name) and int(name) < watched for name in names):
        places = {name: int(name) for name in names}
    else:
        places = {name: at * watched // len(names) for at, name in enumerate(names)}
    units = np.array([places[name] for name in trace.names], np.int64)
    return np.where(units < servers, units, NONE)


def servers_watched(settings: FailureSettings, trace: "FaultTrace", servers: int) -> int:
    return settings.trace_servers or trace.servers or servers


def units_of(files: InputFiles, scenario: Scenario, datacenter: Datacenter) -> Int64s:
    assert scenario.failures
    trace, nodes = files.faults(scenario.failures), node_numbers(files, scenario, datacenter)
    is_ours = datacenter.names and set(datacenter.names).issuperset(trace.names)
    if trace.format == "faults" or is_ours:
        return named_units(trace, nodes, datacenter)
    watched = servers_watched(scenario.failures, trace, datacenter.servers)
    if is_pool(scenario) and max(watched, len(set(trace.names))) > 1:
        raise InputError(f"{trace.path}: has the faults of single nodes, {NEEDS_NODES}")
    return spread_units(trace, watched, datacenter.servers)


def follows_log(files: InputFiles, scenario: Scenario) -> bool:
    """Return whether the faults and the log have dates of one calendar."""
    assert scenario.failures
    trace, has_dates = files.faults(scenario.failures), files.epoch(scenario.workload) is not None
    is_own = trace.format == "faults" and scenario.failures.start is None
    return is_own and trace.is_dated and has_dates


def times_of(files: InputFiles, scenario: Scenario) -> tuple[Int64s, Int64s]:
    """Return when each fault begins and ends on the run's clock."""
    assert scenario.failures
    trace, start = files.faults(scenario.failures), scenario.failures.start
    times, zero = np.stack([trace.down, trace.up]), trace.span[0]
    is_known = times < END_OF_TIME
    if follows_log(files, scenario):
        zero = files.epoch(scenario.workload) or 0
        if trace.is_local and (zone := getattr(scenario.workload, "timezone", None)):
            local = times[is_known].astype(np.float64)
            times[is_known] = clock_of(zone, local).bounds(local)[0]
    elif isinstance(start, str):
        if not trace.is_dated:
            raise InputError(
                f"{trace.path}: has no dates, so failures.start must be a time, as 30d"
            )
        zero = since_1970(start)
    elif start:
        zero += TIME.parse(start)
    down, up = np.where(is_known, times - zero, END_OF_TIME)
    return down, np.maximum(down, up)


def with_failures(files: InputFiles, scenario: Scenario, problem: Problem) -> Problem:
    if not (settings := scenario.failures):
        return problem
    if not settings.trace:
        return replace(problem, failures=settings.build())
    trace, datacenter = files.faults(settings), problem.packed.datacenter
    unit, (down, up) = units_of(files, scenario, datacenter), times_of(files, scenario)
    kept = (unit != NONE) & ((down >= 0) | (up > 0))
    return replace(
        problem,
        failures=settings.build(trace.mtbf(servers_watched(settings, trace, datacenter.servers))),
        downtimes=Downtimes(unit[kept].astype(np.int32), np.maximum(down[kept], 0), up[kept]),
    )


def replay_digest(files: InputFiles, scenario: Scenario) -> str:
    """Return a hash of a trace, and of the units and the times that its faults get."""
    assert scenario.failures
    units = units_of(files, scenario, files.datacenter(scenario.layout))
    placed = np.stack([units, *times_of(files, scenario)]).tobytes()
    return hashlib.sha256(files.faults(scenario.failures).digest.encode() + placed).hexdigest()


def days(time: int) -> str:
    return f"day {time / (24 * HOUR):,.4g}"


def notes_on_trace(files: InputFiles, scenario: Scenario) -> Iterator[str]:
    """Check a trace against its scenario, and yield what may surprise a user."""
    assert scenario.failures
    settings, layout = scenario.failures, scenario.layout
    trace, datacenter = files.faults(settings), files.datacenter(layout)
    units_of(files, scenario, datacenter)
    yield from [f"skipped {trace.tally.reasons()}"] if trace.tally.skipped else ()
    yield from trace.tally.notes
    servers = datacenter.servers
    if trace.format != "faults" and not (settings.trace_servers or trace.servers):
        yield f"without failures.trace_servers, it is taken to have watched {servers:,} servers"
    elif (
        trace.format != "faults" and (size := servers_watched(settings, trace, servers)) != servers
    ):
        rest = "the others never fail" if size < servers else "the faults of the rest are left out"
        yield f"it watched {size:,} servers and the data centre has {servers:,}, so {rest}"
    if settings.repair and not settings.mtbf:
        yield "it has its own times of repair, so failures.repair has no effect"
    source, (down, up) = scenario.workload, times_of(files, scenario)
    workload = files.requests(source, scenario.seed, files.ignored(source, layout))
    if not workload.requests:
        return
    begin, end = workload.submit[0], (workload.submit + workload.duration).max()
    last = max(down.max(), up[up < END_OF_TIME].max(initial=down.max()))
    spans = (
        f"on the run's clock, its faults last from {days(down.min())} to {days(last)}, and the "
        f"workload from {days(begin)} to {days(end)}"
    )
    is_apart = down.min() > end or up.max() < begin
    if is_apart and follows_log(files, scenario):
        raise InputError(f"{trace.path}: {spans}. Set failures.start to the date that is time 0.")
    if is_apart or (trace.format != "faults" and last < end):
        yield f"{spans}; failures.start moves them"


def notes_on_failures(files: InputFiles, scenarios: list[Scenario]) -> Iterator[str]:
    """Read and check the traces of faults, and yield the notes on each scenario's failures."""
    checked = set()
    for each in scenarios:
        if not (settings := each.failures):
            continue
        if is_pool(each) and settings.mtbf:
            yield "A pool is one server, so each failure stops all that runs on it."
        if is_pool(each) and any(settings.rates[1:]):
            yield "A pool has no network, so failures.switches and failures.links have no effect."
        key = settings.model_copy(update={"checkpoint": None}), each.workload, each.layout
        if settings.trace and key not in checked:
            checked.add(key)
            if notes := "; ".join(notes_on_trace(files, each)):
                yield f"{files.faults(settings).path.name}: {notes}"
