"""Metrics and scenarios in words, for people to read."""

from dataclasses import dataclass

from gpuacs.scale import CORE
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.elastic_jobs import SwimJobs
from gpuacs.scenario.fitted import Fitted
from gpuacs.scenario.graphs import GraphFile
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.servers import Server, listed
from gpuacs.scenario.topologies import Pool, Topology
from gpuacs.scenario.workload import Traced

NO_VALUE = "-"
POLICIES = ("placement", "queue", "dispatch", "priority", "routing")
SHAPES = {"fat_tree": "fat-tree", "bcube": "BCube", "dcell": "DCell", "tree": "tree"}


def figure(value: float) -> str:
    """Three significant digits or all the whole ones, with no exponent for everyday sizes."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str = ""

    def scaled(self, value: float) -> float:
        return 100 * value if self.unit == "%" else value

    def number(self, value: float) -> str:
        return f"{self.scaled(value):.1f}" if self.unit == "%" else figure(value)

    def text(self, value: float | None, half_width: float | None = None) -> str:
        if value is None:
            return NO_VALUE
        spread = "" if half_width is None else f" ± {self.number(half_width)}"
        unit = self.unit if self.unit in ("", "%") else f" {self.unit}"
        return f"{self.number(value)}{spread}{unit}"


OF_HOSTS = {
    "packing": Metric("Packing", "%"),
    "migrations": Metric("Migrations"),
    "migration_successes": Metric("Overloads shed"),
    "migration_failures": Metric("Overloads not shed"),
    "cpu_shed": Metric("Cores shed"),
    "penalty_time": Metric("Penalty time", "s"),
}
METRICS = {
    "reward_ratio": Metric("Reward earned", "%"),
    "deadline_misses": Metric("Ended after the deadline"),
    "acceptance_ratio": Metric("Accepted", "%"),
    "work_ratio": Metric("Work run", "%"),
    "utility": Metric("Utility", "%"),
    "link_utility": Metric("Link utility", "%"),
    "mean_delay": Metric("Mean delay", "s"),
    "p90_delay": Metric("90th percentile delay", "s"),
    "max_delay": Metric("Longest delay", "s"),
    "total_delay": Metric("Total delay", "s"),
    "mean_bounded_slowdown": Metric("Mean bounded slowdown"),
    "p90_total_time": Metric("90th percentile total time", "s"),
    "makespan": Metric("Makespan", "s"),
    "cpu_footprint": Metric("CPU granted", "%"),
    "ram_footprint": Metric("Memory granted", "%"),
    "bandwidth_footprint": Metric("Bandwidth granted", "%"),
    "server_fragmentation": Metric("Servers in use", "%"),
    "link_fragmentation": Metric("Links in use", "%"),
    "energy_kwh": Metric("Energy", "kWh"),
    "throughput": Metric("Throughput", "an hour"),
    "mean_affinity": Metric("Mean affinity", "%"),
    **OF_HOSTS,
    "steady_p90_total_time": Metric("Steady P90 total time", "s"),
    **{f"steady_{key}": Metric(f"Steady {m.label.lower()}", m.unit) for key, m in OF_HOSTS.items()},
    "engine_seconds": Metric("Engine time", "s"),
}


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def server_size(server: Server) -> str:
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


def describe(scenario: Scenario) -> dict[str, str]:
    workload, source = scenario.workload, f"generated, seed {scenario.seed}"
    if isinstance(workload, Traced):
        source = workload.trace
    elif isinstance(workload, SwimJobs):
        source += f", from {workload.trace}"
    elif isinstance(workload, Fitted):
        source = f"{workload.generator}, seed {scenario.seed}"
    chosen = scenario.scheduler.model_dump()
    return {
        "Data centre": describe_datacenter(scenario.datacenter),
        "Workload": source,
        "Scheduler": ", ".join(f"{chosen[key]} {key}" for key in POLICIES if key in chosen),
        **describe_neighbours(scenario),
    }
