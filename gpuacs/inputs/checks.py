"""Reading and building all that scenarios name, so that a fault stops a sweep before it starts.

Faults are InputErrors. What was only skipped or assumed comes back as notes.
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
from gpuacs.inputs.files import InputFiles, blaming
from gpuacs.inputs.neighbours import check_classes, leases_for
from gpuacs.scenario.datacenter import DatacenterSettings, GraphFile
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.servers import ServerSettings, listed
from gpuacs.scenario.topologies import FatTree, Pool, Topology
from gpuacs.scenario.workload import SwimSettings, TraceSettings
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
ONE_SERVER = "The data centre is one server, so"
GIVE_NODES = "Give a datacenter of nodes, and set workload.split for jobs that are wider than one."


def skipped_note(tally: RowTally) -> list[str]:
    counts = f"read {tally.rows:,} rows, simulating {tally.used:,}; skipped {tally.reasons()}"
    return [counts] if tally.skipped else []


def check_datacenter(contents: InputFiles, settings: DatacenterSettings) -> list[str]:
    if isinstance(settings, Topology):
        return []
    origin, tally = Path("datacenter.graph"), RowTally()
    if isinstance(settings, GraphFile):
        origin, tally = Path(settings.file), contents.add_datacenter(settings).tally
    try:
        wired = settings.wire(drawn := contents.graph(settings))
        if isinstance(drawn, Graph):
            check_connected(wired.datacenter, wired.node_names)
    except FieldError as error:
        raise InputError(f"{origin}: datacenter.{error}") from None
    except ValueError as error:
        raise InputError(f"{origin}: {error}") from None
    notes = wired.notes if isinstance(drawn, Graph) else ["; ".join(tally.notes + wired.notes)]
    return [f"{origin.name}: {note}" for note in skipped_note(tally) + notes if note]


def check_shaping(trace: Trace, settings: TraceSettings) -> None:
    if not trace.workload.has_ordinary_requests:
        for key, cause in NOT_FOR_ELASTIC_JOBS.items():
            if getattr(settings, key):
                raise InputError(f"workload.{key}: has no meaning for elastic jobs: {cause}")


def notes_on(
    contents: InputFiles, settings: TraceSettings, site: DatacenterSettings, waits: bool
) -> Iterator[str]:
    """What a user may not expect of this trace on this data centre."""
    trace, ignored = contents.trace(settings), contents.ignored(settings, site)
    workload = contents.workload(settings, 0, ignored, None)
    if not workload.requests and trace.workload.requests:
        yield "workload.window and workload.first leave no request"
    if "ram" in ignored and trace.workload.ram_max.any():
        yield "jobs' memory is ignored until datacenter.server.ram is set"
    if "gpu" in ignored and trace.workload.gpu.any():
        yield "jobs' GPUs are ignored until datacenter.server.gpu is set"
    if workload.gpu.any() and "gpu" in contents.lacking(site):
        yield "no server has a GPU, so the requests that need one are too large"
    if trace.format.name == "kubernetes" and settings.copies > 1 and waits:
        yield "copies wait for room: to count those that fit, set scheduler.dispatch=immediate"
    if trace.format.name == "kubernetes" and settings.copies > 1 and settings.grow:
        yield "copies take up to their limits, since workload.grow is true"
    has_jobs = trace.format.is_batch_log or trace.format.name == "table"  # and not VMs or pods
    if settings.split:
        with blaming(trace):
            check_split(workload, wide_jobs(workload, contents.servers(site))[1], settings.split)
    if has_jobs and not isinstance(site, Pool):
        yield from notes_on_servers(contents, workload, site, bool(settings.split))


def notes_on_servers(
    contents: InputFiles, workload: Workload, site: DatacenterSettings, splits: bool
) -> Iterator[str]:
    """For jobs that their user may expect to run on one pool, as those of a batch log do."""
    usual = FatTree()
    is_usual = (
        isinstance(site, FatTree) and site.k == usual.k and isinstance(site.server, ServerSettings)
    )
    if is_usual and (cores := listed(site.server)[0].cpu) != listed(usual.server)[0].cpu:
        yield (
            f"its jobs run on {usual.servers} servers of {cores:,} cores each; "
            f"for one machine of {cores:,} cores, set datacenter.topology=pool"
        )
    if splits:
        return
    jobs, pods = wide_jobs(workload, contents.servers(site))
    if "gpu" in contents.lacking(site):  # those that need one have a note of their own
        pods = pods[workload.gpu[workload.first_container[jobs]] == 0]
    if len(pods):
        until = " until workload.split is set" if (pods > 1).any() else ""
        yield (
            f"jobs wider than a server are rejected{until}; for one pool of cores, "
            "set datacenter.topology=pool, and its size as datacenter.server.cpu and .ram"
        )


def check_workloads(contents: InputFiles, scenarios: list[Scenario]) -> list[str]:
    uses: dict[tuple[TraceSettings, DatacenterSettings, bool], None] = {}
    for workload, site, dispatch in dict.fromkeys(
        (each.workload, each.datacenter, each.scheduler.dispatch) for each in scenarios
    ):
        if isinstance(workload, TraceSettings):
            check_shaping(contents.add_trace(workload), workload)
            uses[workload, site, dispatch != "immediate"] = None
        elif isinstance(workload, SwimSettings):
            contents.sampled(workload, 0)
    assumed: dict[object, list[str]] = defaultdict(list)
    for workload, site, waits in uses:
        assumed[workload.reading()] += notes_on(contents, workload, site, waits)
    check_neighbours(contents, scenarios)  # it may add to a trace and its tally
    lines = [line for key, trace in contents.traces.items() for line in told(trace, assumed[key])]
    return lines + [line for trace in contents.swims.values() for line in told(trace, [])]


def told(trace: Trace | SwimTrace, assumed: list[str]) -> list[str]:
    notes = "; ".join(dict.fromkeys(trace.tally.notes + assumed))
    return [f"{trace.name}: {each}" for each in (*skipped_note(trace.tally), notes) if each]


def check_neighbours(contents: InputFiles, scenarios: list[Scenario]) -> None:
    """Classes are checked against matrices, and nodes against hosts."""
    leases: dict[tuple[Any, DatacenterSettings], dict[Any, int]] = defaultdict(dict)
    for each in scenarios:
        source = each.workload
        if each.interference:
            own = contents.trace(source).workload if isinstance(source, TraceSettings) else None
            check_classes(source, own, contents.matrix(each.interference))
        if each.virtualization:
            leases[source, each.datacenter].setdefault(each.virtualization, each.seed)
    for (source, site), seeds in leases.items():
        if isinstance(source, TraceSettings):
            contents.add_usage(source)
        seed, hosts = next(iter(seeds.values())), contents.datacenter(site)
        workload = contents.requests(source, seed, contents.ignored(source, site), site)
        for settings in seeds:
            leases_for(settings, hosts, workload)


def notes_on_combinations(contents: InputFiles, scenarios: list[Scenario]) -> Iterator[str]:
    """Name the settings that do nothing, or more than a user expects, beside the others."""
    has_one_server = cache(lambda site: contents.datacenter(site).servers == 1)
    for each in scenarios:
        if each.virtualization:  # its pods are placed, and have neighbours, on nodes
            continue
        if each.interference and has_one_server(each.datacenter):
            yield f"{ONE_SERVER} every running request is a neighbour of every other. {GIVE_NODES}"
        if each.has_chosen_placement and has_one_server(each.datacenter):
            yield f"{ONE_SERVER} scheduler.placement has no effect. {GIVE_NODES}"
    killing = [each for each in scenarios if each.scheduler.overrun == "kill"]
    if killing and not any(each.interference or each.virtualization for each in killing):
        yield "scheduler.overrun has no effect without interference or virtualization."
