"""Telling which of a log's partitions share a machine."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpuacs.engine.language import Float64s, Int64s
from gpuacs.formats.slurm.hostlist import expand
from gpuacs.site.history import FULL, History
from gpuacs.site.rules import Label

SAMPLES = 20_000  # of the moments at which jobs waited, and as many of starts
MOST_APART = 200  # a cluster with more partitions than this is taken as one machine


class Waits(NamedTuple):
    """Sampled moments at which a job waited."""

    place: Int64s  # among the sampled times
    demand: Int64s  # a row of cores, and one of GPUs
    weight: Float64s  # how much waiting each stands for


class Use(NamedTuple):
    """What some partitions held at the sampled times, and when their jobs waited."""

    partitions: list[int]
    held: Int64s  # a row of cores, and one of GPUs
    peak: Int64s
    waits: Waits

    def joined(self, other: "Use") -> "Use":
        held = self.held + other.held
        peak = np.max([self.peak, other.peak, held.max(axis=1)], axis=0)
        waits = (
            np.concatenate(pair, axis=-1) for pair in zip(self.waits, other.waits, strict=True)
        )
        return Use(self.partitions + other.partitions, held, peak, Waits(*waits))

    def explained_wait(self) -> float:
        """Return how much waiting was done while a machine of this peak was full."""
        place, demand, weight = self.waits
        cpu, gpu = self.held[:, place] + demand
        return float(weight[(cpu > FULL * self.peak[0]) | (gpu > self.peak[1])].sum())


def waiting_moments(jobs: History, count: int) -> tuple[Int64s, Int64s, float]:
    """Return times that are evenly spread over all the waiting, their jobs, and their weight."""
    waited = np.cumsum(jobs.start - jobs.ready, dtype=float)
    weight = waited[-1] / count if len(jobs) else 0.0
    marks = (np.arange(count if weight else 0) + 0.5) * weight
    job = np.searchsorted(waited, marks)
    return jobs.start[job] - (waited[job] - marks).astype(np.int64), job, round(weight)


def uses_of(history: History, members: dict[int, Int64s]) -> list[Use]:
    """Sample each partition's use. The one that did the most work comes first."""
    own = {partition: history.only(rows) for partition, rows in members.items()}
    count = SAMPLES // len(own)
    moments = {partition: waiting_moments(jobs, count) for partition, jobs in own.items()}
    starts = (jobs.start[:: len(jobs) // count + 1] for jobs in own.values())
    times = np.unique(np.concatenate([[0], *starts, *(each[0] for each in moments.values())]))
    work = {n: (jobs.cpu * (jobs.end - jobs.start).astype(float)).sum() for n, jobs in own.items()}
    uses = []
    for partition in sorted(own, key=lambda each: -work[each]):
        jobs, (when, job, weight) = own[partition], moments[partition]
        demand = np.array([jobs.cpu[job], jobs.gpu[job]])
        waits = Waits(np.searchsorted(times, when), demand, np.full(len(job), float(weight)))
        held = np.array([level.at(times) for level in jobs.levels])
        uses.append(Use([partition], held, np.array(jobs.peaks), waits))
    return uses


def nodes_of(node_lists: Label, requests: Int64s) -> set[str]:
    nodes: set[str] = set()
    for each in np.unique(node_lists.of[requests]).tolist():
        with suppress(ValueError):  # sacct cuts a long list short
            nodes.update(expand(node_lists.names[each] or ""))
    return nodes


def machines_of(history: History, members: dict[int, Int64s], node_lists: Label) -> list[list[int]]:
    """Group one cluster's partitions into machines, given the places of each one's jobs.

    From the largest down, a partition joins a machine if their being full together explains more
    of the waiting than their being full apart. With node lists, it needs a node in common with
    that machine, and then it joins unless that explains less.
    """
    if not 1 < len(members) <= MOST_APART:
        return [list(members)]
    nodes = {n: nodes_of(node_lists, history.request[rows]) for n, rows in members.items()}
    machines: list[Use] = []
    for use in uses_of(history, members):
        own, alone, options = nodes[use.partitions[0]], use.explained_wait(), []
        for place, machine in enumerate(machines):
            theirs = [nodes[each] for each in machine.partitions]
            has_common = not all(map(own.isdisjoint, theirs))
            if has_common or not (own and all(theirs)):
                gain = machine.joined(use).explained_wait() - machine.explained_wait() - alone
                options += [(-gain, place)] * (gain >= 0 if has_common else gain > 0)
        if options:
            _, place = min(options)
            machines[place] = machines[place].joined(use)
        else:
            machines.append(use)
    return [each.partitions for each in machines]
