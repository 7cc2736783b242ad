"""The records of shared GPUs, and of the pods that are typical of a workload."""

import numpy as np

from gpuacs.build.extras import numbered, plain_rows
from gpuacs.build.memory import blank, int64s
from gpuacs.build.pod_list import PodList
from gpuacs.build.problem import Problem
from gpuacs.build.requests import pod_shares
from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.state.gpus import Devices, Stranding, TypicalPods
from gpuacs.engine.state.inputs import Extras
from gpuacs.workload.arrays import firsts_of, group_sums

COVERED = 0.95  # the typical pods are the commonest kinds that make up this share of all pods
MOST_TYPICAL = 256


def pack_devices(problem: Problem, first_row: int) -> tuple[Devices, Extras]:
    """Return the record of shared GPUs and their rows of resources, if any pod takes a share."""
    requests, gpus = problem.requests, problem.packed.datacenter.gpu
    share = pod_shares(problem.workload)[1]
    if share is None:
        return blank(Devices), blank(Extras)
    rows = (np.arange(max(1, gpus.max(initial=0)))[:, None] < gpus) * WHOLE_GPU
    request_gpu = requests.request_gpu * WHOLE_GPU + group_sums(share, requests.first_pod)
    first_held = firsts_of(np.minimum(requests.pod_gpu, len(rows) + 1) + (share > 0))
    devices = Devices(len(rows), first_row, share.astype(np.int32), request_gpu, first_held)
    return devices, plain_rows(rows, len(share))


def commonest(pods: PodList) -> TypicalPods:
    """Find the typical pods of a list, by Weng et al.'s rule.

    Among kinds that are as common, the larger goes first, and then the later set.
    """
    cpu, count = np.unique(pods.cpu, return_inverse=True)[1], max(1, len(pods.cpu))
    examples, number = numbered(cpu, pods.each, pods.gpus, pods.set_of)
    counts = np.bincount(number)
    order = np.argsort(counts, kind="stable")[::-1]
    needed = int(np.searchsorted(np.cumsum(counts[order]), COVERED * count)) + 1
    kept = order[: min(needed, MOST_TYPICAL)]
    rows = examples[kept]
    return TypicalPods(
        count=len(kept),
        cpu=pods.cpu[rows],
        gpus=pods.gpus[rows].astype(np.int32),
        each=pods.each[rows].astype(np.int32),
        weight=(counts[kept] / count) / (counts[kept].sum() / count),
        accepts=pods.sets[pods.set_of[rows]].astype(np.int8).ravel(),
    )


def expected_pods(problem: Problem) -> PodList:
    """Return the pods that a run expects, which by default are its own workload's."""
    if problem.typical:
        return problem.typical
    requests, partitions = problem.requests, problem.eligibility.partitions
    share, gpus = pod_shares(problem.workload)[1], requests.pod_gpu
    each = (gpus > 0) * WHOLE_GPU
    if share is not None:
        gpus, each = gpus + (share > 0), each + share
    amounts = requests.cpu.pod_min, requests.ram.pod_min, gpus, each
    return PodList(*amounts, partitions.set_of, partitions.server_sets)


def tracks_stranding(problem: Problem) -> bool:
    """Whether a run measures stranded GPUs. A pool strands none, and drawn pods have no kinds."""
    has_kinds = problem.typical is not None or problem.workload.is_trace
    has_choice = problem.packed.cluster.servers > 1 and not problem.leases
    return problem.is_fill or (problem.is_about_gpus and has_choice and has_kinds)


def new_stranding(servers: int) -> Stranding:
    return Stranding(1, int64s(servers), int64s(servers), np.zeros(servers))
