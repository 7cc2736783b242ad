"""Metrics and scenarios in words, for people to read."""

from collections.abc import Iterable, Mapping
from typing import Any

from gpuacs.results.metrics import Metric
from gpuacs.scale import CORE
from gpuacs.scenario.datacenter import DatacenterSettings, GraphFile
from gpuacs.scenario.generators import FittedGenerator
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.servers import ServerSettings, listed
from gpuacs.scenario.topologies import Pool, Topology
from gpuacs.scenario.workload import SwimSettings, TraceSettings

NO_VALUE = "-"
POLICIES = ("placement", "queue", "dispatch", "priority", "routing")
SHAPES = {"fat_tree": "fat-tree", "bcube": "BCube", "dcell": "DCell", "tree": "tree"}


def figure(value: float) -> str:
    """Three significant digits or all the whole ones, with no exponent for everyday sizes."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def rounded(metric: Metric, value: float) -> str:
    return f"{metric.scaled(value):.1f}" if metric.unit == "%" else figure(value)


def with_unit(metric: Metric, number: str) -> str:
    return number + (metric.unit if metric.unit in ("", "%") else f" {metric.unit}")


def quantity(metric: Metric, value: float | None, half_width: float | None = None) -> str:
    """Word a value for the terminal, as in "12.5 ± 0.3 s"."""
    if value is None:
        return NO_VALUE
    spread = "" if half_width is None else f" ± {rounded(metric, half_width)}"
    return with_unit(metric, rounded(metric, value) + spread)


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def server_size(server: ServerSettings) -> str:
    gpus = f", {counted(server.gpu, 'GPU')}" if server.gpu else ""
    return f"{counted(server.cpu, 'core')}, {server.ram}{gpus}"


def describe_datacenter(site: DatacenterSettings) -> str:
    sizes = [server_size(kind) for kind in listed(site.server)]
    if not isinstance(site, Topology):
        source = site.file if isinstance(site, GraphFile) else repr(site.graph)
        if not site.servers_per_node:
            return source
        attached = counted(site.servers_per_node, "server")
        return f"{source}, with {attached} ({'; '.join(sizes)}) at each node"
    kinds = [
        (kind.count, size) for kind, size in zip(site.kinds(), sizes, strict=True) if kind.count
    ]
    size = "; ".join(size if len(kinds) == 1 else f"{n:,} of {size}" for n, size in kinds)
    if isinstance(site, Pool):
        return f"a pool of {size.replace(', 0B', '')}"
    speeds = " / ".join(dict.fromkeys(speed for _, speed in site.cables()))
    servers = f"{counted(site.servers, 'server')} ({size})"
    whole, part = divmod(sum(kind.count * kind.cpu for kind in site.kinds()), CORE)
    cores = counted(whole + part / CORE if part else whole, "core")
    return f"{SHAPES[site.topology]} of {servers}, {cores} in all, {speeds} links"


def describe_neighbours(scenario: Scenario) -> dict[str, str]:
    if crowd := scenario.interference:
        return {"Speeds": crowd.matrix if isinstance(crowd.matrix, str) else "given in place"}
    if not (cloud := scenario.virtualization):
        return {}
    sized = f", on hosts enough for {cloud.use:.0%} use" if cloud.use else ""
    layout = f"{cloud.tenants:,} at ratio {cloud.ratio:g}, {cloud.start}{sized}"
    return {"Tenants": layout, "Migration": cloud.migration}


def policies_of(scheduler: Mapping[str, Any], keys: Iterable[str] = POLICIES) -> list[str]:
    """Word these keys of a `scheduler` section, then groups and kills if they are in use."""
    words = [f"{scheduler[key]} {key}" for key in keys if key in scheduler]
    if scheduler.get("groups", "none") != "none":
        words.append(f"{scheduler['groups']} groups")
    if scheduler.get("overrun") == "kill":
        words.append("kill on overrun")
    return words


def describe(scenario: Scenario) -> dict[str, str]:
    workload, source = scenario.workload, f"generated, seed {scenario.seed}"
    if isinstance(workload, TraceSettings):
        source = workload.trace
    elif isinstance(workload, SwimSettings):
        source += f", from {workload.trace}"
    elif isinstance(workload, FittedGenerator):
        source = f"{workload.generator}, seed {scenario.seed}"
    return {
        "Data centre": describe_datacenter(scenario.datacenter),
        "Workload": source,
        "Scheduler": ", ".join(policies_of(scenario.scheduler.model_dump(exclude_none=True))),
        **describe_neighbours(scenario),
    }
