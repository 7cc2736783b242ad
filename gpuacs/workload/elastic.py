"""Workloads of elastic jobs: from columns, and from the `elastic` generator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpuacs.engine.language import Float64s, Int64s
from gpuacs.models.elastic.world import SLOT
from gpuacs.scale import SECOND
from gpuacs.workload.generator import Random, Stream
from gpuacs.workload.profiles import Profiles
from gpuacs.workload.shaping import Shape, members, shaped
from gpuacs.workload.table import Workload, check_rows, firsts_of

FIFTHS = np.arange(1, 11)  # of the nominal bandwidth, in each option
NOMINAL = 4


def elastic_workload(
    names: Sequence[str] | Int64s, submit: Int64s, deadline: Int64s, vms: Int64s, profiles: Profiles
) -> Workload:
    """A VM is a container of one core. A job's walltime is the time of its nominal option."""
    first_vm = firsts_of(vms)
    cores, nothing = np.full(first_vm[-1], SLOT, np.int64), np.zeros(first_vm[-1], np.int64)
    time = profiles.time[profiles.first_option[:-1] + profiles.nominal]
    return Workload(
        submit=submit,
        walltime=time,
        runtime=time,
        deadline=deadline,
        first_container=first_vm,
        first_pod=first_vm,
        first_link=np.zeros_like(first_vm),
        pod=np.arange(first_vm[-1], dtype=np.int32),
        cpu_min=cores,
        cpu_max=cores,
        ram_min=nothing,
        ram_max=nothing,
        gpu=nothing,
        link_source=first_vm[:0],
        link_target=first_vm[:0],
        link_min=nothing[:0],
        link_max=nothing[:0],
        request_names=names,
        profiles=profiles,
    )


def shaped_jobs(workload: Workload, profiles: Profiles, shape: Shape, seed: int) -> Workload:
    """Shaping never changes a runtime, so that column can tell which job each one was."""
    kept = shaped(replace(workload, runtime=np.arange(workload.requests)), shape, seed)
    jobs = kept.runtime
    check_rows("copies", int(np.diff(profiles.first_option)[jobs].sum()))
    first, options = members(profiles.first_option, jobs)
    bandwidth, time = profiles.bandwidth[options], profiles.time[options]
    taken = Profiles(profiles.reward[jobs], profiles.nominal[jobs], first, bandwidth, time)
    return replace(kept, runtime=kept.walltime, profiles=taken)


@dataclass(frozen=True)
class Recipe:
    """What is drawn for every job, wherever its size comes from. Times are whole seconds."""

    arrival_window: int
    walltime: tuple[int, int]
    bandwidth: tuple[int, int]
    reward: tuple[int, int]
    max_deadline_factor: float


class Outlines(NamedTuple):
    """Jobs of which only this much is known."""

    names: Sequence[str] | Int64s
    vms: Int64s
    network_share: Float64s  # of the time, at the nominal bandwidth
    submit: Int64s | None = None


def drawn_outlines(count: int, mean_vms: int, share: tuple[float, float], seed: int) -> Outlines:
    random, (low, high) = Random(seed), share
    return Outlines(
        np.arange(count, dtype=np.int64),
        random.integers(Stream.VMS, count, 1, 2 * mean_vms - 1),
        low + random.fractions(Stream.NETWORK_SHARE, count) * (high - low),
    )


def generate(outlines: Outlines, recipe: Recipe, seed: int) -> Workload:
    random, count, submit = Random(seed), len(outlines.vms), outlines.submit
    if submit is None:
        submit = np.sort(random.integers(Stream.SUBMIT, count, 0, recipe.arrival_window)) * SECOND
    time = random.integers(Stream.WALLTIME, count, *recipe.walltime) * SECOND
    bandwidth = random.integers(Stream.LINK_MIN, count, *recipe.bandwidth)
    in_network = (outlines.network_share * time)[:, None]
    profiles = Profiles(
        reward=random.integers(Stream.REWARD, count, *recipe.reward).astype(np.float64),
        nominal=np.full(count, NOMINAL, np.int32),
        first_option=firsts_of(np.full(count, len(FIFTHS))),
        bandwidth=(bandwidth[:, None] * FIFTHS // 5).ravel(),
        time=(time[:, None] + np.rint(in_network * (5 / FIFTHS - 1)).astype(np.int64)).ravel(),
    )
    deadline = submit + random.scaled(Stream.DEADLINE, time, (1, recipe.max_deadline_factor))
    return elastic_workload(outlines.names, submit, deadline, outlines.vms, profiles)
