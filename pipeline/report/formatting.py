"""Formatting metrics and scenarios as text, for reports and the terminal."""

from collections.abc import Iterable, Mapping
from typing import Any

from gpuacs.results.metrics import REPORTED
from gpuacs.results.wording import NO_VALUE as NO_VALUE
from gpuacs.results.wording import decimals_of, small, spread, with_unit
from gpuacs.results.wording import duration as duration
from gpuacs.results.wording import figure as figure
from gpuacs.results.wording import quantity as quantity
from gpuacs.results.wording import time_unit as time_unit
from gpuacs.scale import CORE
from gpuacs.scenario.datacenter import DatacenterSettings, GraphFile, SiteServers
from gpuacs.scenario.generators import FittedGenerator
from gpuacs.scenario.model import Layout, Scenario
from gpuacs.scenario.servers import ServerSettings, listed
from gpuacs.scenario.site import SiteSettings
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.scenario.topologies import Pool, Topology
from gpuacs.scenario.workload import SwimSettings, TraceSettings

POLICIES = ("placement", "queue", "dispatch", "priority", "routing")
# The policies and the metrics that mean nothing in a pool.
OF_SERVERS = ("placement", "routing", "server_fragmentation")
OF_INTERRUPTIONS = (
    *("interruptions", "goodput", "idle_share", "down_share", "checkpoint_share", "restart_share"),
    "redone_share",
)
OF_FILLS = (  # in a fill test time means nothing, so neither do the other metrics
    *("requests", "accepted", "rejected", "acceptance_ratio", "utility", "link_utility"),
    *("gpu_allocation", "gpu_fragmentation", "engine_seconds"),
)
SHAPES = {"bcube": "BCube", "dcell": "DCell"}  # those that are not spelled as their settings are


def noun(name: str) -> str:
    """Return a metric's name as a sentence uses it."""
    return REPORTED[name].noun or REPORTED[name].label.lower()


def heading(name: str) -> str:
    return noun(name)[0].upper() + noun(name)[1:]


def sign(name: str) -> int:
    """Return 1 if more of a metric is better, and -1 if less is."""
    return 1 if REPORTED[name].more_is_better else -1


def titled(name: str) -> str:
    """Return a metric's label with its unit, for a column or an axis."""
    metric = REPORTED[name]
    return f"{metric.label} ({metric.unit})" if metric.unit else metric.label


def number(name: str, value: float) -> str:
    """Format a value for a report. Shares get two decimals, since rankings are often that close."""
    return f"{100 * value:.2f}" if REPORTED[name].unit == "%" else small(value)


def estimate(name: str, mean: float | None, half_width: float | None = None) -> str:
    """Format a mean, with the half width of its interval if it has one."""
    if mean is None:
        return NO_VALUE
    metric = REPORTED[name]
    decimals = 2 if metric.unit == "%" else decimals_of(mean)
    return number(name, mean) + spread(half_width and metric.scaled(half_width), decimals)


def amount(name: str, mean: float | None, half_width: float | None = None) -> str:
    """Format a mean as `estimate` does, followed by its unit."""
    if mean is None or REPORTED[name].unit == "s":
        return duration(mean, half_width)
    return with_unit(REPORTED[name], estimate(name, mean, half_width))


def gap(name: str, difference: float, half_width: float | None = None) -> str:
    """Format the size of a difference between two values of a metric, with its unit."""
    if REPORTED[name].unit == "%":
        return f"{estimate(name, abs(difference), half_width)} points"
    return amount(name, abs(difference), half_width)


def counted(count: float, noun: str) -> str:
    """Format a count with its noun, as in "1 run" or "2,000 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_a_row(words: list[str]) -> str:
    """Join words as a sentence lists them, as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def server_size(server: ServerSettings) -> str:
    gpus = f", {counted(server.gpu, 'GPU')}" if server.gpu else ""
    return f"{counted(server.cpu, 'core')}, {server.ram}{gpus}"


def describe_datacenter(
    datacenter: DatacenterSettings,
    slurm: SlurmSettings | None = None,
    site: SiteSettings | None = None,
) -> str:
    """Describe a data centre in one line, given a scenario's `layout`."""
    if datacenter.scale != 1:
        unscaled = datacenter.model_copy(update={"scale": 1.0})
        return f"{describe_datacenter(unscaled, slurm, site)}, scaled by {datacenter.scale:g}"
    if site:
        has_pool = isinstance(datacenter, Pool)
        return site.describe_partitions() + (f", and {describe_datacenter(datacenter)}" * has_pool)
    if isinstance(datacenter, SiteServers):
        return f"the nodes of {slurm.conf if slurm else 'a site'}"
    sizes = [server_size(kind) for kind in listed(datacenter.server)]
    if not isinstance(datacenter, Topology):
        source = datacenter.file if isinstance(datacenter, GraphFile) else repr(datacenter.graph)
        if not datacenter.servers_per_node:
            return source
        attached = counted(datacenter.servers_per_node, "server")
        return f"{source}, with {attached} ({'; '.join(sizes)}) at each node"
    kinds = [
        (kind.count, size)
        for kind, size in zip(datacenter.kinds(), sizes, strict=True)
        if kind.count
    ]
    size = "; ".join(size if len(kinds) == 1 else f"{n:,} of {size}" for n, size in kinds)
    if isinstance(datacenter, Pool):
        return f"a pool of {size.replace(', 0B', '')}"
    speeds = " / ".join(dict.fromkeys(speed for _, speed in datacenter.cables()))
    servers = f"{counted(datacenter.servers, 'server')} ({size})"
    whole, part = divmod(sum(kind.count * kind.cpu for kind in datacenter.kinds()), CORE)
    cores = counted(whole + part / CORE if part else whole, "core")
    shape = SHAPES.get(datacenter.topology, datacenter.topology.replace("_", "-"))
    return f"{shape} of {servers}, {cores} in all, {speeds} links"


def is_pooled(layout: Layout) -> bool:
    """Return whether a data centre is only pools, in which there is no server to choose."""
    return isinstance(layout.datacenter, Pool) or bool(layout.site)


def moot_metrics(summary: Mapping[str, Any], is_pool: bool, dispatch: object) -> list[str]:
    """Return the metrics that have values in a run, but tell nothing of it."""
    if summary["gpu_allocation"] is not None:
        return [name for name in REPORTED if name not in OF_FILLS]
    can_stop = {"failures", "preemption"} & {*summary["features"]} or summary["interruptions"]
    has_stops = bool(can_stop or summary["checkpoint_share"])
    moot = [*(OF_SERVERS if is_pool else ()), *(() if has_stops else OF_INTERRUPTIONS)]
    if is_pool or dispatch == "slurm":  # a batch cluster's idle GPUs would pass for stranded
        moot.append("gpu_fragmentation")
    has_links = summary["link_utility"] is not None or summary["bandwidth_footprint"]
    return moot if has_links else [*moot, "bandwidth_footprint", "link_fragmentation"]


def describe_neighbours(scenario: Scenario) -> dict[str, str]:
    """Return the lines that describe interference or virtualization, by label."""
    if scenario.interference:
        matrix = scenario.interference.matrix
        return {"Speeds": matrix if isinstance(matrix, str) else "given in place"}
    if not (cloud := scenario.virtualization):
        return {}
    sized = f", on hosts enough for {cloud.use:.0%} use" if cloud.use else ""
    layout = f"{cloud.tenants:,} at ratio {cloud.ratio:g}, {cloud.start}{sized}"
    return {"Tenants": layout, "Migration": cloud.migration}


def policies_of(scheduler: Mapping[str, Any], keys: Iterable[str] = POLICIES) -> list[str]:
    """Describe these keys of a `scheduler` section, and its groups and kills if it has any."""
    words = [f"{scheduler[key]} {key}" for key in keys if key in scheduler]
    if scheduler.get("groups", "none") != "none":
        words.append(f"{scheduler['groups']} groups")
    if scheduler.get("overrun") == "kill":
        words.append("kill on overrun")
    return words


def describe(scenario: Scenario) -> dict[str, str]:
    """Return the lines that describe a scenario, by label."""
    workload, source = scenario.workload, f"generated, seed {scenario.seed}"
    if isinstance(workload, TraceSettings):
        source = workload.trace
    elif isinstance(workload, SwimSettings):
        source += f", from {workload.trace}"
    elif isinstance(workload, FittedGenerator):
        source = f"{workload.generator}, seed {scenario.seed}"
    keys = [key for key in POLICIES if key not in OF_SERVERS or not is_pooled(scenario.layout)]
    if scenario.layout.slurm and not getattr(workload, "split", True):  # its jobs have no links
        keys = [key for key in keys if key != "routing"]
    scheduler = scenario.scheduler.model_dump(exclude_none=True)
    return {
        "Data centre": describe_datacenter(*scenario.layout),
        "Workload": source,
        "Scheduler": ", ".join(policies_of(scheduler, keys)),
        **describe_neighbours(scenario),
    }
