"""Who waits: the delays of a trace's run by size, user and partition, reduced to a few rows."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.codes import NONE, WHOLE_GPU, Status
from gpuacs.engine.language import Float64s, Int8s, Int64s
from gpuacs.engine.measure.totals import SLOWDOWN_BOUND
from gpuacs.scale import CORE, SECOND
from gpuacs.workload.arrays import Workload, group_sums

LABELS = ("user", "partition")
MOST_NAMED = 50  # users, and partitions. The rest form one group.
OTHERS, UNNAMED = "(others)", "(none)"
HIGH_PERCENT = 95
MEASURES = (
    *("requests", "accepted", "mean_delay", "p95_delay", "max_delay", "mean_bounded_slowdown"),
    *("recorded", "recorded_mean_delay", "recorded_p95_delay"),  # the first is a count
)

Codes = NDArray[np.uint8]


class Grouping(NamedTuple):
    """One way to divide a workload's requests."""

    by: str
    names: list[str]  # in the order in which they are shown
    codes: Codes  # each request's place in `names`


class RequestOutcomes(NamedTuple):
    """What became of each request of a run."""

    status: Int8s
    start: Int64s  # of its first attempt
    last_start: Int64s
    finish: Int64s
    work: Int64s  # that it did, at full speed


class GroupTotals(NamedTuple):
    """A run's groups. Each field has an item for each group."""

    by: list[str]
    names: list[str]
    measures: Float64s  # a row of the `MEASURES`, with NaN where there is nothing to average


def by_size(by: str, sizes: Int64s) -> Grouping:
    """Divide requests at the powers of two: 0, 1, 2, 3-4, 5-8 and so on."""
    bounds = np.append(0, 2 ** np.arange(63))
    codes = np.searchsorted(bounds, sizes).astype(np.uint8)
    ends = bounds[: int(codes.max(initial=0)) + 1].tolist()
    return Grouping(by, [f"{end // 2 + 1}-{end}" if end > 2 else str(end) for end in ends], codes)


def label_of(workload: Workload, name: str) -> Any:
    """Return the Polars series of one of the requests' labels, or None if no request has it."""
    columns = workload.other_columns.get("requests", ())
    return next((each for each in columns if each.name == name and each.count()), None)


def commonest(labels: Any) -> list[str]:
    counts = labels.fill_null(UNNAMED).rename("name").value_counts()
    return list(counts.sort("count", "name", descending=[True, False])["name"])


def by_label(labels: Any, in_log: Any) -> Grouping:
    """Divide requests by a label. Those that are commonest `in_log` get groups of their own."""
    names = list(dict.fromkeys(commonest(in_log) + commonest(labels)))[:MOST_NAMED]
    codes = labels.fill_null(UNNAMED).replace_strict(names, range(len(names)), default=len(names))
    return Grouping(labels.name, [*names, OTHERS], codes.to_numpy().astype(np.uint8))


def delay_measures(delays: Int64s, codes: Codes, groups: int) -> list[Float64s]:
    """Return each group's count, and the mean, the high percentile and the maximum of its delays.

    The delays must be sorted.
    """
    counts = np.bincount(codes, minlength=groups)
    seconds = np.append(delays[np.argsort(codes, kind="stable")] / SECOND, np.nan)
    first = np.where(counts, np.cumsum(counts) - counts, len(delays))  # an empty group's is NaN
    span = np.maximum(counts - 1, 0)
    below, part = np.divmod(span * HIGH_PERCENT, 100)
    low, high = seconds[first + below], seconds[first + below + (part > 0)]
    mean = np.bincount(codes, delays, groups) / SECOND / np.where(counts, counts, np.nan)
    return [counts.astype(np.float64), mean, low + (high - low) * part / 100, seconds[first + span]]


def by_delay(is_counted: NDArray[np.bool_], delays: Int64s) -> tuple[Int64s, Int64s]:
    """Return the requests that count and their delays, both in order of delay."""
    requests = np.flatnonzero(is_counted)
    requests = requests[np.argsort(delays[requests])]
    return requests, delays[requests]


@dataclass(frozen=True)
class RequestGroups:
    """A workload's groupings, and what else of it is needed to measure them."""

    groupings: list[Grouping]
    submit: Int64s
    recorded_start: Int64s | None
    is_elastic: NDArray[np.bool_]
    earlier_pieces: Int64s

    def measure(self, outcomes: RequestOutcomes) -> GroupTotals:
        """Reduce a run to a row for each group that has requests, as the engine reduces all."""
        has_run, submit = outcomes.status == Status.STARTED.value, self.submit
        starts = np.full(len(submit), NONE) if self.recorded_start is None else self.recorded_start
        earlier = self.earlier_pieces
        is_job = earlier != NONE
        accepted, delays = by_delay(has_run & is_job, outcomes.start - submit)
        recorded, recorded_delays = by_delay(has_run & (starts != NONE), starts - submit)
        has_work = (outcomes.work > 0) & ~self.is_elastic
        undisturbed = np.where(has_work, outcomes.work, outcomes.finish - outcomes.last_start)
        slowdowns = (earlier + outcomes.finish - submit) / np.maximum(
            earlier + undisturbed, SLOWDOWN_BOUND
        )
        slowdowns = np.maximum(1, slowdowns) * (has_run & is_job)
        by, names, rows = list[str](), list[str](), []
        for grouping in self.groupings:
            codes, groups = grouping.codes, len(grouping.names)
            requests = np.bincount(codes[is_job], minlength=groups)
            simulated = delay_measures(delays, codes[accepted], groups)
            counts = np.where(simulated[0], simulated[0], np.nan)
            slowdown = np.bincount(codes, slowdowns, groups) / counts
            logged = delay_measures(recorded_delays, codes[recorded], groups)[:-1]
            used = np.flatnonzero(requests).tolist()
            rows.append(np.column_stack([requests, *simulated, slowdown, *logged])[used])
            by += [grouping.by] * len(used)
            names += [grouping.names[group] for group in used]
        return GroupTotals(by, names, np.concatenate(rows))


def whole_cores(workload: Workload) -> Int64s:
    """Return the cores that each request asks for, rounded up."""
    return -(-group_sums(workload.cpu_min, workload.first_container) // CORE)


@lru_cache(maxsize=1)
def groups_of(workload: Workload, log: Workload) -> RequestGroups:
    """Divide a workload by size, and by whichever of GPUs, users and partitions it has.

    `log` decides which users have groups of their own, so that all its samples have the same.
    """
    groupings = [by_size("size", whole_cores(workload))]
    gpus = workload.gpu * WHOLE_GPU + (0 if workload.gpu_share is None else workload.gpu_share)
    if gpus.any():
        whole = -(-group_sums(gpus, workload.first_container) // WHOLE_GPU)
        groupings.append(by_size("gpus", whole))
    for name in LABELS:
        if (labels := label_of(workload, name)) is not None:
            in_log = label_of(log, name)
            groupings.append(by_label(labels, labels if in_log is None else in_log))
    jobs = workload.profiles
    is_elastic = np.diff(jobs.first_option) > 0 if jobs else np.zeros(workload.requests, bool)
    pieces = workload.earlier_pieces
    earlier = np.zeros(workload.requests, np.int64) if pieces is None else pieces
    return RequestGroups(groupings, workload.submit, workload.recorded_start, is_elastic, earlier)
