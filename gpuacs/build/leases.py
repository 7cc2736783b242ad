"""Sizing the tenants' nodes and placing them on hosts. Raises ValueErrors that begin with a key."""

from dataclasses import dataclass, replace

import numpy as np

from gpuacs.datacenter.arrays import MAX_SERVERS, Datacenter
from gpuacs.datacenter.topologies import without_network
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.records import record
from gpuacs.scale import CORE, GB
from gpuacs.workload.arrays import Workload, firsts_of, group_sums, owners

MAX_RATIO = 100
MAX_HOST_CPU = 10**8  # millicores; with the ratio, it keeps shares within 64 bits
MAX_SLOTS = 2**24


@dataclass(frozen=True)
class LeaseSettings:
    """The `virtualization` section of a scenario, in the engine's units."""

    tenants: int
    ratio: int  # in thousandths
    nodes: int | None  # of each tenant
    cpu: int | None  # of a node
    ram: int | None
    gpu: int
    packed: bool
    migration: int
    penalty: int
    use: float | None


@record(frozen=True)
class Leases:
    """The nodes that the tenants lease, and the hosts on which they start."""

    settings: LeaseSettings
    hosts: Datacenter
    cluster: Datacenter  # any one tenant's nodes
    nodes: Datacenter  # all the tenants' nodes
    host_of: Int32s  # each node's first host
    vacancies: Int64s  # how many more nodes each host may carry


def first_servers(hosts: Datacenter, count: int) -> Datacenter:
    some = without_network(hosts.cpu[:count], hosts.ram[:count], hosts.gpu[:count])
    watts = None if hosts.watts is None else hosts.watts[:count]
    return replace(some, watts=watts, names=hosts.names and hosts.names[:count])


def usage_of(workload: Workload) -> Int64s:
    """Return the CPU that each container uses if it is granted its maximum."""
    usage = workload.usage
    return workload.cpu_max if usage is None else np.minimum(usage, workload.cpu_max)


def mean_demand(workload: Workload) -> float:
    """Return the mean CPU in use over the whole workload, if nothing waited or was slowed."""
    if not workload.requests:
        return 0
    span = int((workload.submit + workload.duration).max() - workload.submit[0])
    demand = group_sums(usage_of(workload), workload.first_container).astype(np.float64)
    return float((demand * workload.duration).sum()) / max(span, 1)


def node_size(hosts: Datacenter, settings: LeaseSettings) -> tuple[int, int, int]:
    """Return a node's CPU, memory and GPUs.

    By default it has the CPU of the smallest host, and the most memory at which every host can
    still reach the oversubscription ratio.
    """
    if not hosts.cpu.any() or hosts.cpu.max() > MAX_HOST_CPU:
        raise ValueError(
            f"ratio: needs hosts of more than 0 and up to {MAX_HOST_CPU // CORE:,} cores"
        )
    cpu = settings.cpu or int(hosts.cpu[hosts.cpu > 0].min())
    fits = np.ones(hosts.servers, bool)
    for key, asked, sizes, step, unit in (
        ("cpu", cpu, hosts.cpu, CORE, " cores"),
        ("ram", settings.ram or 0, hosts.ram, GB, "GB"),
        ("gpu", settings.gpu, hosts.gpu, 1, " GPUs"),
    ):
        if asked > (most := int(sizes[fits].max())):
            raise ValueError(
                f"node.{key}: a node of {asked / step:,.12g}{unit} is larger than any host that "
                f"could carry it: the largest has {most / step:,.12g}{unit}"
            )
        fits &= sizes >= asked
    ram = settings.ram
    if ram is None:
        ram = int((hosts.ram[fits] // (hosts.cpu[fits] * settings.ratio // (1000 * cpu))).min())
    return cpu, ram, settings.gpu


def slots_of(hosts: Datacenter, size: tuple[int, int, int], ratio: int) -> Int64s:
    """Return how many nodes each host may carry. Only CPU is oversubscribed."""
    slots = np.where(hosts.cpu >= size[0], hosts.cpu * ratio // (1000 * size[0]), 0)
    for amounts, each in zip((hosts.ram, hosts.gpu), size[1:], strict=True):
        slots = np.minimum(slots, amounts // each) if each else slots
    return slots


def hosts_for(
    hosts: Datacenter, slots: Int64s, settings: LeaseSettings, demand: float, use: float
) -> int:
    """Return how many hosts, from the first, carry the nodes at a utilisation of at most `use`."""
    if demand / use > hosts.cpu.sum():
        raise ValueError(
            f"use: the workload needs {demand / use / CORE:,.0f} cores for that, but the data "
            f"centre has {hosts.cpu.sum() / CORE:,.0f}. Give it more servers."
        )
    for_nodes = np.searchsorted(np.cumsum(slots), settings.tenants * (settings.nodes or 1))
    return min(
        hosts.servers, 1 + int(max(np.searchsorted(np.cumsum(hosts.cpu), demand / use), for_nodes))
    )


def initial_hosts(hosts: Datacenter, slots: Int64s, settings: LeaseSettings, each: int) -> Int32s:
    """Return the host on which each node starts.

    `packed` fills one host after another, with the tenants taking turns. `spread` gives each node
    to the host that is least oversubscribed so far.
    """
    first = firsts_of(slots)
    host = owners(first)
    if settings.packed:
        return host[: each * settings.tenants].reshape(each, settings.tenants).T.ravel()
    carried = (np.arange(len(host)) - first[host]) / hosts.cpu[host]
    return host[np.argsort(carried, kind="stable")[: each * settings.tenants]]


def lease(hosts: Datacenter, workload: Workload, settings: LeaseSettings) -> Leases:
    """Decide the number and size of the tenants' nodes, and place them on the hosts."""
    size = node_size(hosts, settings)
    slots = slots_of(hosts, size, settings.ratio)
    if settings.use:
        hosts = first_servers(
            hosts, hosts_for(hosts, slots, settings, mean_demand(workload), settings.use)
        )
        slots = slots[: hosts.servers]
    room, plain = int(slots.sum()), int(slots_of(hosts, size, 1000).sum())
    each = settings.nodes or max(1, (plain + room) // 2 // settings.tenants)
    if (count := each * settings.tenants) > room:
        raise ValueError(
            f"{'nodes' if settings.nodes else 'tenants'}: the tenants need {count:,} nodes, but "
            f"the hosts carry only {room:,} at this ratio. Make the nodes smaller or fewer."
        )
    if count > MAX_SERVERS or room > MAX_SLOTS:
        raise ValueError(
            f"node: makes {count:,} nodes, and room for {room:,}; the limits are "
            f"{MAX_SERVERS:,} and {MAX_SLOTS:,}. Make the nodes larger."
        )
    nodes = without_network(*(np.full(count, amount, np.int64) for amount in size))
    host_of = initial_hosts(hosts, slots, settings, each)
    vacancies = slots - np.bincount(host_of, minlength=hosts.servers)
    return Leases(settings, hosts, first_servers(nodes, each), nodes, host_of, vacancies)
