"""What a sweep keeps of a trace's run beyond its totals: its groups, and a fill test's curve.

Both are reduced from the run's state, in the process that ran it.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gpuacs.backends.batch import Batch, BatchResult
from gpuacs.backends.layout import table_fields, word_of
from gpuacs.build.memory import element_type
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float64s
from gpuacs.engine.world import World
from gpuacs.results.fill import fill_curve
from gpuacs.results.groups import GroupTotals, RequestGroups, RequestOutcomes, groups_of
from gpuacs.results.run import Run
from gpuacs.scenario.workload import TraceSettings
from gpuacs.simulation.preparation import Preparer

OUTCOME_PATHS = (  # of the fields of `RequestOutcomes`
    ("schedule", "status"),
    ("measures", "start"),
    ("schedule", "decided_at"),
    ("measures", "finish"),
    ("measures", "work"),
)
FILL_PATHS = (("fill", "notes"), ("fill", "allocated"), ("fill", "stranded"))

ArrayReader = Callable[[tuple[str, str], int], Any]  # from a field's path and its length


class Details(NamedTuple):
    groups: GroupTotals | None = None
    fill: Float64s = np.zeros(0)


NO_DETAILS = Details()


def request_groups(preparer: Preparer, run: Run) -> RequestGroups | None:
    """Return the groups of a run's requests, or None if they are generated."""
    if not isinstance(settings := run.scenario.workload, TraceSettings):
        return None
    log = preparer.inputs.trace(settings).workload if settings.depends_on_seed else run.workload
    return groups_of(run.workload, log)


def reduced(groups: RequestGroups, fill_levels: int, read: ArrayReader) -> Details:
    totals = groups.measure(RequestOutcomes(*(read(p, len(groups.submit)) for p in OUTCOME_PATHS)))
    if not fill_levels:
        return Details(totals)
    return Details(totals, fill_curve(*(read(path, fill_levels) for path in FILL_PATHS)))


def details_of_world(groups: RequestGroups | None, world: World) -> Details:
    if not (groups and world.done):
        return NO_DETAILS
    return reduced(groups, world.fill.levels, lambda path, _: reduce(getattr, path, world))


def details_of_batch(
    groups: Sequence[RequestGroups | None], batch: Batch, result: BatchResult
) -> list[Details]:
    """Reduce each finished run of a batch that has groups. Its state must have come back."""

    def read(run: int, path: tuple[str, str], length: int) -> Any:
        word, state = word_of(*path), result.states[run]
        assert state is not None
        offset = batch.templates[batch.template_of[run], word]
        return np.frombuffer(state, element_type(table_fields()[word].kind), length, offset)

    levels = batch.column("fill", "levels")
    return [
        reduced(own, levels[run], partial(read, run))
        if own and result.done[run] == Stop.FINISHED
        else NO_DETAILS
        for run, own in enumerate(groups)
    ]
