"""The `elastic` generator: jobs of VMs that run faster when they are given more bandwidth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpuacs.engine.codes import Stream
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.scale import SECOND
from gpuacs.workload.arrays import SLOT, Profiles, Workload, firsts_of, unlinked
from gpuacs.workload.generator import Random

FIFTHS = np.arange(1, 11)  # of the nominal bandwidth, in each option
NOMINAL = 4  # the option with five fifths


@dataclass(frozen=True)
class ElasticRecipe:
    """The ranges to draw from for every job, whatever gives its size. Times are whole seconds."""

    arrival_window: int
    walltime: tuple[int, int]
    bandwidth: tuple[int, int]
    reward: tuple[int, int]
    max_deadline_factor: float


class JobSizes(NamedTuple):
    """The part of each job that a trace can supply. The rest is always drawn."""

    names: Sequence[str] | Int64s
    vms: Int64s
    network_share: Float64s  # of the time, at the nominal bandwidth
    submit: Int64s | None = None


def draw_job_sizes(count: int, mean_vms: int, share: tuple[float, float], seed: int) -> JobSizes:
    """Draw each job's number of VMs, and the share of its time that it spends in the network."""
    random, (low, high) = Random(seed), share
    return JobSizes(
        np.arange(count, dtype=np.int64),
        random.integers(Stream.VMS, count, 1, 2 * mean_vms - 1),
        low + random.fractions(Stream.NETWORK_SHARE, count) * (high - low),
    )


def generate(sizes: JobSizes, recipe: ElasticRecipe, seed: int) -> Workload:
    """Draw the times, bandwidths, rewards and deadlines of jobs of these sizes."""
    random, count, submit = Random(seed), len(sizes.vms), sizes.submit
    if submit is None:
        submit = np.sort(random.integers(Stream.SUBMIT, count, 0, recipe.arrival_window)) * SECOND
    time = random.integers(Stream.WALLTIME, count, *recipe.walltime) * SECOND
    bandwidth = random.integers(Stream.LINK_MIN, count, *recipe.bandwidth)
    in_network = (sizes.network_share * time)[:, None]
    profiles = Profiles(
        reward=random.integers(Stream.REWARD, count, *recipe.reward).astype(np.float64),
        nominal=np.full(count, NOMINAL, np.int32),
        first_option=firsts_of(np.full(count, len(FIFTHS))),
        bandwidth=(bandwidth[:, None] * FIFTHS // 5).ravel(),
        time=(time[:, None] + np.rint(in_network * (5 / FIFTHS - 1)).astype(np.int64)).ravel(),
    )
    deadline = submit + random.scaled(Stream.DEADLINE, time, (1, recipe.max_deadline_factor))
    first_vm = firsts_of(sizes.vms)
    cpu, ram = np.full(first_vm[-1], SLOT, np.int64), np.zeros(first_vm[-1], np.int64)
    jobs = unlinked(sizes.names, submit, time, deadline, first_vm, cpu, ram)
    return replace(jobs, profiles=profiles)
