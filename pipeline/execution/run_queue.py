"""The runs that wait for a worker, including those that an earlier worker did not finish."""

from collections import Counter, deque
from itertools import islice
from typing import Any

MAX_DEATHS = 3  # of a run's workers, the last with no other run in its batch, before the run fails
PIECES = 64  # a returned batch is split into this many, so two splits isolate one run of 4,096


class RunQueue:
    """A queue of run numbers. A run may be on a GPU and a core at once; the first outcome counts.

    Ray's `max_retries` would repeat a lost batch whole, so one run that kills its worker would fail
    all the others. This queue retries a lost batch in pieces instead.
    """

    def __init__(self, runs: Any) -> None:
        self.untried = runs  # a range or an array
        self.returned: deque[list[int]] = deque()
        self.for_cores: deque[list[int]] = deque()  # returned, and in `too_slow_for_gpu`
        self.shared: dict[int, None] = {}  # on a GPU, and on offer to cores with nothing else to do
        self.too_slow_for_gpu: set[int] = set()
        self.deaths: Counter[int] = Counter()
        self.unfinished = len(runs)
        self.is_finished = bytearray(int(max(runs, default=0)) + 1)

    def __len__(self) -> int:
        """Return how many runs a core could take."""
        return self.waiting + sum(map(len, self.for_cores)) + len(self.shared)

    @property
    def waiting(self) -> int:
        """Return how many runs a GPU could take."""
        return len(self.untried) + sum(map(len, self.returned))

    def take(self, limit: int) -> list[int]:
        """Remove up to `limit` of the runs that any device may do, returned ones first."""
        if self.returned:
            return take_piece(self.returned, limit)
        batch, self.untried = self.untried[:limit], self.untried[limit:]
        return [int(run) for run in batch]

    def take_for_core(self, limit: int) -> list[int]:
        """Remove up to `limit` runs for a core. Those that a GPU is doing come last."""
        if self.for_cores:
            return take_piece(self.for_cores, limit)
        return self.take(limit) or self.unshare(list(islice(self.shared, limit)))

    def share(self, runs: list[int]) -> None:
        """Offer cores these runs, which a GPU is doing."""
        self.shared |= dict.fromkeys(runs)

    def unshare(self, runs: list[int]) -> list[int]:
        """Stop offering these runs to cores, and return those that no core has taken."""
        untaken = [run for run in runs if run in self.shared]
        for run in untaken:
            del self.shared[run]
        return untaken

    def finish(self, run: int) -> bool:
        """Record that a run has an outcome, and return whether it is the first."""
        if is_first := not self.is_finished[run]:
            self.is_finished[run] = True
            self.unfinished -= 1
            self.shared.pop(run, None)
        return is_first

    def put_back(self, runs: list[int]) -> None:
        """Queue again, in small pieces, those of these runs that have no outcome."""
        unfinished = [run for run in runs if not self.is_finished[run]]
        for pieces, is_slow in ((self.returned, False), (self.for_cores, True)):
            own = [run for run in unfinished if (run in self.too_slow_for_gpu) == is_slow]
            size = max(1, -(-len(own) // PIECES))
            pieces.extend(own[at : at + size] for at in range(0, len(own), size))

    def put_back_for_cores(self, runs: list[int]) -> None:
        """Queue again runs that timed out on a GPU. From now on, only cores get them."""
        self.too_slow_for_gpu.update(runs)
        self.put_back(runs)

    def retry(self, runs: list[int]) -> bool:
        """Queue again a batch whose worker died. Return False if it is one run with no try left."""
        self.deaths.update(runs)
        if len(runs) == 1 and self.deaths[runs[0]] >= MAX_DEATHS:
            return False
        self.put_back(runs)
        return True


def take_piece(pieces: deque[list[int]], limit: int) -> list[int]:
    piece = pieces.popleft()
    if rest := piece[limit:]:
        pieces.appendleft(rest)
    return piece[:limit]
