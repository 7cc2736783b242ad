"""The read-only records of a workload."""

from dataclasses import replace
from itertools import starmap

import numpy as np

from gpuacs.build.cluster import firsts
from gpuacs.build.memory import blank, int32s
from gpuacs.engine.codes import NEVER, NONE, WHOLE_GPU
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.state.inputs import DemandRange, ElasticOptions, Requests
from gpuacs.scale import SECOND
from gpuacs.workload.arrays import Workload, group_sums, owners

MOST_DEMAND = 10**12  # bit/s


def pod_shares(workload: Workload) -> tuple[Int64s | None, Int64s | None]:
    """Return each pod's whole GPUs and its share of one, or None twice if no container has a share.

    A pod has one or the other: shares that come to a GPU, or go with whole ones, are rounded up.
    """
    if workload.gpu_share is None or not workload.gpu_share.any():
        return None, None
    asked = np.zeros(int(workload.first_pod[-1]), np.int64)
    np.add.at(asked, workload.pod, workload.gpu * WHOLE_GPU + workload.gpu_share)
    is_share = asked < WHOLE_GPU
    return np.where(is_share, 0, -(-asked // WHOLE_GPU)), asked * is_share


def pinned_servers(workload: Workload) -> Int32s:
    """Return the server that each pod must have, or NONE. It is empty if no pod has one."""
    if workload.server is None or (workload.server == NONE).all():
        return int32s(0)
    pinned = int32s(int(workload.first_pod[-1]), NONE)
    np.maximum.at(pinned, workload.pod, workload.server)
    return pinned


def with_demands(requests: Requests, workload: Workload) -> Requests:
    """Give each link one bandwidth, for shared cables. Placements and routes go by these demands.

    A transfer's is its volume spread over the walltime.
    """
    demand = requests.link_max
    if workload.link_volume is not None:
        seconds = np.maximum(requests.walltime / SECOND, 1)[owners(requests.first_link)]
        spread = np.clip(8.0 * workload.link_volume / seconds, 1, MOST_DEMAND).astype(np.int64)
        demand = np.where(workload.link_volume == NONE, demand, spread * (workload.link_volume > 0))
    return replace(requests, link_min=demand, link_max=demand)


def pack_requests(workload: Workload) -> Requests:
    """Build the engine's record of a workload, with demands summed by pod and by request."""
    pods = int(workload.first_pod[-1])
    is_plain = pods == len(workload.pod)  # every container is a pod, and has its number
    first_member = np.arange(pods + 1, dtype=np.int32) if is_plain else firsts(workload.pod, pods)
    members = first_member[:-1] if is_plain else np.argsort(workload.pod, kind="stable")

    def of_pods(amounts: Int64s) -> Int64s:
        return amounts if is_plain else group_sums(amounts[members], first_member)

    def bounds(low: Int64s, high: Int64s) -> DemandRange:
        return DemandRange(
            request_min=group_sums(low, workload.first_container),
            pod_min=of_pods(low),
            pod_max=of_pods(high),
            container_min=low,
            container_max=high,
        )

    ranges = [(workload.cpu_min, workload.cpu_max), (workload.ram_min, workload.ram_max)]
    ranges.append((workload.link_min, workload.link_max))
    whole, pinned = pod_shares(workload)[0], pinned_servers(workload)
    pod_gpu = of_pods(workload.gpu) if whole is None else whole
    return Requests(
        count=workload.requests,
        most_pods=int(np.diff(workload.first_pod).max(initial=0)),
        most_links=int(np.diff(workload.first_link).max(initial=0)),
        may_grow=int(not all(starmap(np.array_equal, ranges))),
        submit=workload.submit,
        walltime=workload.walltime,
        runtime=workload.runtime,
        duration=workload.duration,
        deadline=workload.deadline,
        latest_start=np.minimum(workload.deadline - workload.walltime, NEVER - 1),
        reward=workload.profiles.reward if workload.profiles else np.zeros(0),
        first_pod=workload.first_pod,
        first_link=workload.first_link,
        first_member=first_member,
        members=members.astype(np.int32),
        cpu=bounds(workload.cpu_min, workload.cpu_max),
        ram=bounds(workload.ram_min, workload.ram_max),
        request_gpu=group_sums(pod_gpu, workload.first_pod),
        pod_gpu=pod_gpu,
        has_pins=int(len(pinned) > 0),
        pinned=pinned,
        link_source=workload.pod[workload.link_source],
        link_target=workload.pod[workload.link_target],
        link_min=workload.link_min,
        link_max=workload.link_max,
    )


def pack_options(workload: Workload) -> ElasticOptions:
    if not (profiles := workload.profiles):
        return blank(ElasticOptions)
    jobs = int(np.count_nonzero(np.diff(profiles.first_option)))
    return ElasticOptions(jobs, profiles.first_option, profiles.bandwidth, profiles.time)
