"""The read-only records of a workload."""

from itertools import starmap

import numpy as np

from gpuacs.build.cluster import firsts
from gpuacs.build.memory import blank
from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import Int64s
from gpuacs.engine.state.inputs import DemandRange, ElasticOptions, Requests
from gpuacs.workload.arrays import Workload, group_sums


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
        request_gpu=group_sums(workload.gpu, workload.first_container),
        pod_gpu=of_pods(workload.gpu),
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
