"""Choosing a kernel's shape, which is the number of threads that each run gets.

Every shape gives the same bits, and a run may change its shape between two slices. So a batch
tries the shapes that might suit it, and goes on with the one that is measured to be fastest.
"""

from collections.abc import Sequence

from gpuacs.backends.batch import Batch
from gpuacs.backends.layout import WARP
from gpuacs.engine.codes import Placement

SINGLE, NARROW, WIDE = SHAPES = 1, WARP, 8 * WARP  # each has its own kernel
RESIDENT_WARPS = 16  # on a multiprocessor, with the registers that a kernel may use
WIDE_RUNS = 8  # for each multiprocessor; more runs than that keep it busy without many threads
NARROW_SERVERS = 512
TRIAL_SECONDS = 0.005  # a shorter slice would measure mostly the cost of launching it
RACE_INTERVAL = 20  # the time from one race to the next, as a multiple of what the last one took


def shapes_for(batch: Batch, multiprocessors: int) -> list[int]:
    """Return the shapes that may pay for a batch. Each takes a minute to compile.

    Long scans keep a warp's lanes busy, and more warps can pay if the runs are few. Without long
    scans, a thread for each run can pay if the GPU cannot give every run a warp at once.
    """
    is_quadratic = batch.column("policy", "placement") == Placement.AHP_PUBLISHED
    servers = batch.column("cluster", "servers")
    if ((servers > NARROW_SERVERS) | (is_quadratic & (servers > WARP))).any():
        return [NARROW, WIDE] if len(batch) <= WIDE_RUNS * multiprocessors else [NARROW]
    return [NARROW, SINGLE] if len(batch) > RESIDENT_WARPS * multiprocessors else [NARROW]


class ShapeRace:
    """Says which shape takes the next slice.

    In a race each shape has a trial, and the fastest goes on. The race is repeated now and then,
    since scans grow as servers come into use, and fewer runs are left towards the end.
    """

    def __init__(self, shapes: Sequence[int]) -> None:
        self.paces = dict.fromkeys(shapes, 0.0)  # steps a second, at each one's last trial
        self.untried = list(shapes)
        self.seconds_to_race = 0.0

    @property
    def shape(self) -> int:
        return self.untried[0] if self.untried else max(self.paces, key=self.paces.__getitem__)

    def record(self, steps: float, seconds: float) -> None:
        """Note a slice of the present shape: the steps of all its runs, and how long it took."""
        if self.untried:
            self.seconds_to_race += RACE_INTERVAL * seconds
            if seconds >= TRIAL_SECONDS:
                self.paces[self.untried.pop(0)] = steps / seconds
        elif (left := self.seconds_to_race - seconds) > 0:
            self.seconds_to_race = left
        else:
            self.untried, self.seconds_to_race = list(self.paces), 0.0
