"""What a user's function sees of a server or a group, and of a pod, in cores, GB and Mbps."""

from math import inf
from types import SimpleNamespace

import numpy as np

from tests.reference.problem import CORE, GB, MBPS, RESOURCES, SECOND, total
from tests.reference.ranking import Field, shifted

UNITS = {"cpu": CORE, "ram": GB, "gpu": 1, "bandwidth": MBPS}


def pod_view(request, pod):
    cpu, ram, gpu = (total(request.pods[pod], resource) for resource in RESOURCES)
    return SimpleNamespace(
        cpu_min=cpu.low / CORE,
        cpu_max=cpu.high / CORE,
        ram_min=ram.low / GB,
        ram_max=ram.high / GB,
        gpu=gpu.low,
        bandwidth=request.traffic([pod], request.pods) / MBPS,
        number=list(request.pods).index(pod),
        request_pods=len(request.pods),
        walltime=request.walltime / SECOND,
    )


def share(free, largest):
    part, whole = shifted([free, largest], largest)
    return np.float32(part) * np.float32(1 / whole if whole else 0)


def server_view(run, request, pod, state, field, members, rack_mates):
    """The members as one server. `rack_mates` are the servers that count as its rack."""
    amounts, capacities = field.amounts, run.cluster.capacities
    free = {name: sum(each[server] for server in members) for name, each in amounts.items()}
    peers, rack_peers = (
        [peer for peer, server in state.servers.items() if server in near]
        for near in (members, rack_mates)
    )
    return SimpleNamespace(
        number=members[0],
        rack=run.hierarchy.racks[members[0]],
        **{f"free_{name}": free[name] / unit for name, unit in UNITS.items()},
        **{
            f"total_{name}": sum(capacities[name][server] for server in members) / unit
            for name, unit in UNITS.items()
        },
        **{f"{name}_share": share(free[name], field.largest[name]) for name in RESOURCES},
        pods=free["fragmentation"],
        peers=len(peers),
        rack_peers=len(rack_peers),
        peer_bandwidth=request.traffic([pod], peers) / MBPS,
        rack_peer_bandwidth=request.traffic([pod], rack_peers) / MBPS,
    )


def best_servers(run, request, pod, state, eligible):
    """The first server with the highest score, in a list that is empty if all are passed over."""
    cluster, racks, seen_pod = run.cluster, run.hierarchy.racks, pod_view(request, pod)
    field = Field.of_servers(cluster, state.scored)

    def best(field, candidates):
        """The members of the best of some pairs of members and rack mates."""
        views = [server_view(run, request, pod, state, field, *each) for each in candidates]
        scores = [run.scheduler.placement(view, seen_pod) for view in views]
        return candidates[scores.index(max(scores))][0] if max(scores) > -inf else []

    if run.scheduler.groups != "none":
        groups = [(group, group) for group in cluster.groups if set(group) & set(eligible)]
        members = best(field._replace(largest=field.of_groups(cluster).largest), groups)
        eligible = [server for server in eligible if server in members]
    alone = [([s], [mate for mate, rack in enumerate(racks) if rack == racks[s]]) for s in eligible]
    return best(field, alone) if alone else []
