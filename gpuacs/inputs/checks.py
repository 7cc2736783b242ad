"""Checking all the inputs of some scenarios, so that an error stops a sweep before it starts.

The checks raise InputError. They return notes on whatever was skipped or assumed.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from gpuacs.datacenter.connectivity import check_connected
from gpuacs.datacenter.graph import Graph
from gpuacs.errors import InputError
from gpuacs.formats.workloads.trace import Trace
from gpuacs.inputs.files import InputFiles, trace_errors
from gpuacs.inputs.neighbours import check_classes, leases_for
from gpuacs.scenario.datacenter import DatacenterSettings, GraphFile, SiteServers
from gpuacs.scenario.model import Layout, Scenario
from gpuacs.scenario.servers import ServerSettings
from gpuacs.scenario.topologies import FatTree, Pool, Topology
from gpuacs.scenario.workload import SwimSettings, TraceSettings
from gpuacs.storage.urls import path_of
from gpuacs.text.tally import RowTally
from gpuacs.text.validation import FieldError
from gpuacs.workload.arrays import Workload
from gpuacs.workload.splitting import check_split, wide_jobs
from gpuacs.workload.swim import SwimTrace

NOT_FOR_ELASTIC_JOBS = {
    "exact_walltimes": "their profiles are exact already",
    "grow": "their dispatch chooses their bandwidth",
    "split": "their VMs are placed one by one already",
}
OF_ONE_MACHINE = "its machine is taken as"
NO_WALLTIME = "requests have no walltime"  # with a slurm.conf, they get the site's default
ONE_SERVER = "The data centre is one server, so"
ONE_EACH = "Each machine of the site is one server, so"
GIVE_NODES = "Give a datacenter of nodes, and set workload.split for jobs that are wider than one."


def skipped_note(tally: RowTally) -> list[str]:
    """Return a note on the rows that a reader skipped, if it skipped any."""
    counts = f"read {tally.rows:,} rows, simulating {tally.used:,}; skipped {tally.reasons()}"
    return [counts] if tally.skipped else []


def check_datacenter(files: InputFiles, settings: DatacenterSettings) -> list[str]:
    """Read and build a data centre that a file or a graph describes, and return its notes."""
    if isinstance(settings, Topology | SiteServers):
        return []
    origin, tally = Path("datacenter.graph"), RowTally()
    if isinstance(settings, GraphFile):
        origin, tally = path_of(settings.file), files.add_datacenter(settings).tally
    try:
        built = settings.wire(graph := files.graph(settings))
        if isinstance(graph, Graph):
            check_connected(built.datacenter, built.node_names)
    except FieldError as error:
        raise InputError(f"{origin}: datacenter.{error}") from None
    except ValueError as error:
        raise InputError(f"{origin}: {error}") from None
    notes = built.notes if isinstance(graph, Graph) else ["; ".join(tally.notes + built.notes)]
    return [f"{origin.name}: {note}" for note in skipped_note(tally) + notes if note]


def check_shaping(trace: Trace, settings: TraceSettings) -> None:
    """Refuse the workload settings that do not apply to a trace of elastic jobs only."""
    if not trace.workload.has_ordinary_requests:
        for key, cause in NOT_FOR_ELASTIC_JOBS.items():
            if getattr(settings, key):
                raise InputError(f"workload.{key}: has no meaning for elastic jobs: {cause}")


def notes_on_trace(
    files: InputFiles, settings: TraceSettings, layout: Layout, waits: bool
) -> Iterator[str]:
    """Yield a note for each thing that may surprise a user of this trace on this data centre."""
    trace, ignored = files.trace(settings), files.ignored(settings, layout)
    workload = files.workload(settings, 0, ignored, None)
    if not workload.requests and trace.workload.requests:
        yield "workload.window and workload.first leave no request"
    size = "a partition's " if layout.site else "datacenter.server."
    if (
        "ram" in ignored
        and (trace.format.is_batch_log or layout.site)
        and trace.workload.ram_max.any()
    ):
        yield f"jobs' memory is ignored until {size}ram is set"
    if "gpu" in ignored and trace.workload.gpu.any():
        yield f"jobs' GPUs are ignored until {size}gpu is set"
    if workload.gpu.any() and "gpu" in files.lacking(layout):
        yield "no server has a GPU, so the requests that need one are too large"
    if trace.format.name == "kubernetes" and settings.copies > 1 and waits:
        yield "copies wait for room: to count those that fit, set scheduler.dispatch=immediate"
    if trace.format.name == "kubernetes" and settings.copies > 1 and settings.grow:
        yield "copies take up to their limits, since workload.grow is true"
    has_jobs = trace.format.is_batch_log or trace.format.name == "table"  # not VMs or pods
    if settings.split and not layout.slurm:
        with trace_errors(trace):
            check_split(workload, wide_jobs(workload, files.servers(layout))[1], settings.split)
    if has_jobs and not isinstance(layout.datacenter, Pool | SiteServers):
        yield from notes_on_servers(files, workload, layout, bool(settings.split))


def notes_on_servers(
    files: InputFiles, workload: Workload, layout: Layout, splits: bool
) -> Iterator[str]:
    """Yield notes for batch jobs that run on separate servers, where a user may expect a pool."""
    default, datacenter = FatTree(), layout.datacenter
    server = datacenter.server
    is_default = isinstance(datacenter, FatTree) and (datacenter.k, layout.scale) == (default.k, 1)
    cores = server.cpu if isinstance(server, ServerSettings) else None
    if is_default and cores not in (None, ServerSettings().cpu):
        yield (
            f"its jobs run on {default.servers} servers of {cores:,} cores each; "
            f"for one machine of {cores:,} cores, set datacenter.topology=pool"
        )
    if splits:
        return
    jobs, pods = wide_jobs(workload, files.servers(layout))
    if "gpu" in files.lacking(layout):  # jobs that need a GPU have their own note
        pods = pods[workload.gpu[workload.first_container[jobs]] == 0]
    if len(pods):
        until = " until workload.split is set" if (pods > 1).any() else ""
        yield (
            f"jobs wider than a server are rejected{until}; for one pool of cores, "
            "set datacenter.topology=pool, and its size as datacenter.server.cpu and .ram"
        )


def check_workloads(files: InputFiles, scenarios: list[Scenario]) -> list[str]:
    """Read and check every workload file, and return the notes on each."""
    uses: dict[tuple[TraceSettings, Layout, bool], None] = {}
    for workload, layout, dispatch in dict.fromkeys(
        (each.workload, each.layout, each.scheduler.dispatch) for each in scenarios
    ):
        if isinstance(workload, TraceSettings):
            check_shaping(files.add_trace(workload), workload)
            uses[workload, layout, dispatch != "immediate"] = None
        elif isinstance(workload, SwimSettings):
            files.sampled(workload, 0)
    assumed: dict[object, list[str]] = defaultdict(list)
    for workload, layout, waits in uses:
        assumed[workload.reading()] += notes_on_trace(files, workload, layout, waits)
    check_neighbours(files, scenarios)  # this may read usage, which adds to a trace's notes
    on_pool = {each.reading() for each, layout, _ in uses if not (layout.slurm or layout.site)}
    without_conf = {each.reading() for each, layout, _ in uses if not layout.slurm}
    lines = [
        line
        for key, trace in files.traces.items()
        for line in trace_notes(trace, assumed[key], key in on_pool, key not in without_conf)
    ]
    return lines + [line for trace in files.swims.values() for line in trace_notes(trace, [])]


def without_one_machine(notes: list[str]) -> list[str]:
    """Leave out what a reader says of a log's one machine, for a run on a site that has others."""
    return [each for each in notes if not each.startswith(OF_ONE_MACHINE)]


def trace_notes(
    trace: Trace | SwimTrace, assumed: list[str], on_pool: bool = True, has_conf: bool = False
) -> list[str]:
    """Return the lines to show about a trace: what was skipped, and what was assumed."""
    own = trace.tally.notes if on_pool else without_one_machine(trace.tally.notes)
    own = [each for each in own if not (has_conf and NO_WALLTIME in each)]
    notes = "; ".join(dict.fromkeys(own + assumed))
    return [f"{trace.name}: {each}" for each in (*skipped_note(trace.tally), notes) if each]


def check_neighbours(files: InputFiles, scenarios: list[Scenario]) -> None:
    """Check that every class is in its matrix, and that the tenants' nodes fit on the hosts."""
    leases: dict[tuple[Any, Layout], dict[Any, int]] = defaultdict(dict)
    for each in scenarios:
        source = each.workload
        if each.interference:
            own = files.trace(source).workload if isinstance(source, TraceSettings) else None
            check_classes(source, own, files.matrix(each.interference))
        if each.virtualization:
            leases[source, each.layout].setdefault(each.virtualization, each.seed)
    for (source, layout), seeds in leases.items():
        if isinstance(source, TraceSettings):
            files.add_usage(source)
        seed, hosts = next(iter(seeds.values())), files.datacenter(layout)
        workload = files.requests(source, seed, files.ignored(source, layout), layout)
        for settings in seeds:
            leases_for(settings, hosts, workload)


def notes_on_combinations(files: InputFiles, scenarios: list[Scenario]) -> Iterator[str]:
    """Yield a note for each setting that has no effect, or a surprising one, given the others."""
    has_one_server = cache(lambda layout: files.datacenter(layout).servers == 1)
    for each in scenarios:
        if each.virtualization:  # its pods are placed, and have neighbours, on nodes
            continue
        if each.interference and has_one_server(each.layout):
            yield f"{ONE_SERVER} every running request is a neighbour of every other. {GIVE_NODES}"
        if each.has_chosen_placement and has_one_server(each.layout):
            yield f"{ONE_SERVER} scheduler.placement has no effect. {GIVE_NODES}"
        elif each.has_chosen_placement and each.layout.site:
            yield f"{ONE_EACH} scheduler.placement has no effect. {GIVE_NODES}"
        is_pool = each.layout.site or isinstance(each.datacenter, Pool)
        if is_pool and each.datacenter.sharing == "max_min":
            yield f"A pool has no network, so datacenter.sharing has no effect. {GIVE_NODES}"
        if is_pool and each.datacenter.power_down:
            yield f"A pool is one server, so it powers down only when all is idle. {GIVE_NODES}"
        if each.interference and each.layout.site:
            yield f"{ONE_EACH} all that runs on it are neighbours. {GIVE_NODES}"
    killing = [each for each in scenarios if each.scheduler.overrun == "kill"]
    if killing and not any(each.is_slowed for each in killing):
        yield "scheduler.overrun has no effect without interference, virtualization or max_min."
