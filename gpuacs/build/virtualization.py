"""The tenants' nodes and the hosts under them, as they are before the first event."""

import numpy as np

from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.leases import Leases, usage_of
from gpuacs.build.memory import int32s, int64s, no_chains, no_marks
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import GAUGES, NONE
from gpuacs.engine.language import Int32s
from gpuacs.engine.lists import Chains
from gpuacs.engine.slowdown.progress import FULL
from gpuacs.engine.state.inputs import Requests
from gpuacs.engine.state.running import HostMeter, Provider, TenantNodes
from gpuacs.engine.state.schedule import Timeline
from gpuacs.workload.arrays import group_sums

STEADY_TAIL = 20  # a twentieth of the mean runtime


def pack_nodes(leases: Leases) -> PackedDatacenter:
    """Return the scheduler's servers. If there are several tenants, each one's are a group."""
    tenants = np.arange(leases.settings.tenants, dtype=np.int32)
    group_of = tenants.repeat(leases.cluster.servers) if len(tenants) > 1 else None
    return PackedDatacenter(leases.nodes, group_of)


def new_nodes(problem: Problem) -> TenantNodes:
    requests = problem.requests
    usage = group_sums(usage_of(problem.workload)[requests.members], requests.first_member)
    residents = no_chains(problem.packed.cluster.servers, len(usage))
    return TenantNodes(residents, usage, demand=int64s(len(usage)), resumes=int64s(len(usage)))


def guests_of(hosts: int, host_of: Int32s) -> Chains:
    """Return a linked list of each host's nodes, in order."""
    guests, order = no_chains(hosts, len(host_of)), np.argsort(host_of, kind="stable")
    shares_host = host_of[order[1:]] == host_of[order[:-1]]
    earlier, later = order[:-1][shares_host], order[1:][shares_host]
    guests.after[:] = guests.before[:] = NONE
    guests.after[earlier], guests.before[later] = later, earlier
    firsts = np.flatnonzero(guests.before == NONE)
    guests.first[host_of[firsts]] = firsts
    return guests


def new_provider(leases: Leases) -> Provider:
    hosts, nodes = leases.hosts.servers, len(leases.host_of)
    return Provider(
        hosts=hosts,
        migration=leases.settings.migration,
        penalty=leases.settings.penalty,
        node_ram=int(leases.nodes.ram[0]),
        capacity=leases.hosts.cpu.copy(),
        vacancies=leases.vacancies.copy(),
        load=int64s(hosts),
        guests=guests_of(hosts, leases.host_of),
        host_of=leases.host_of.copy(),
        node_load=int64s(nodes),
        node_resumes=int64s(nodes),
        starting=int64s(nodes),
    )


def steady_end(requests: Requests) -> int:
    """Return when the steady state ends: as in the paper, a little after the last submit."""
    if not requests.count:
        return 0
    return int(requests.submit[-1]) + int(requests.duration.sum()) // (requests.count * STEADY_TAIL)


def new_meter(requests: Requests, hosts: int, rows: int) -> HostMeter:
    return HostMeter(
        stale=no_marks(hosts),
        pods=int64s(hosts),
        unused=int64s(hosts),
        used=int64s(hosts),
        busy=np.zeros(hosts, np.int8),
        speed=int32s(hosts, FULL),
        since=int64s(hosts),
        work=np.zeros(hosts),
        first_node=int32s(len(requests.pod_gpu)),
        first_host=int32s(len(requests.pod_gpu)),
        finish_order=int32s(requests.count),
        successes=int32s(requests.count),
        failures=int32s(requests.count),
        timeline=Timeline(rows, int64s(rows), np.zeros(rows * GAUGES)),
        steady_end=steady_end(requests),
        steady_work=np.zeros(1),
    )
