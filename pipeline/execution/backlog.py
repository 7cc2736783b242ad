"""The runs that wait for an actor, and what becomes of those that an actor does not finish."""

from collections import Counter, deque
from itertools import islice
from typing import Any

MOST_DEATHS = 3  # of a run's workers, the last with no other run in its batch, before it has failed
PIECES = 64  # of a lost batch: few deaths single out a culprit, and a GPU's pieces stay of some use


class Backlog:
    """A run may be on a GPU and on a core at once. The first outcome counts."""

    def __init__(self, numbers: Any) -> None:
        self.untried = numbers
        self.returned: deque[list[int]] = deque()
        self.for_cores: deque[list[int]] = deque()  # a GPU was too slow for these
        self.shared: dict[int, None] = {}  # on a GPU, and on offer to cores with nothing else to do
        self.too_slow: set[int] = set()
        self.deaths: Counter[int] = Counter()
        self.unfinished = len(numbers)
        self.is_finished = bytearray(int(max(numbers, default=0)) + 1)

    def __len__(self) -> int:
        """How many runs a core could take."""
        return self.waiting + sum(map(len, self.for_cores)) + len(self.shared)

    @property
    def waiting(self) -> int:
        """How many runs a GPU could take."""
        return len(self.untried) + sum(map(len, self.returned))

    def take(self, most: int) -> list[int]:
        """The next batch of those that wait for any device."""
        if self.returned:
            return first_of(self.returned, most)
        batch, self.untried = self.untried[:most], self.untried[most:]
        return [int(number) for number in batch]

    def take_for_core(self, most: int) -> list[int]:
        if self.for_cores:
            return first_of(self.for_cores, most)
        return self.take(most) or self.withdraw(list(islice(self.shared, most)))

    def share(self, runs: list[int]) -> None:
        self.shared |= dict.fromkeys(runs)

    def withdraw(self, runs: list[int]) -> list[int]:
        """Stop offering these to cores, and return those that none has taken."""
        untaken = [run for run in runs if run in self.shared]
        for run in untaken:
            del self.shared[run]
        return untaken

    def finish(self, run: int) -> bool:
        """Note that a run has an outcome, and return whether it is the first."""
        if is_first := not self.is_finished[run]:
            self.is_finished[run] = True
            self.unfinished -= 1
            self.shared.pop(run, None)
        return is_first

    def give_back(self, runs: list[int]) -> None:
        for queue, is_slow in ((self.returned, False), (self.for_cores, True)):
            own = [r for r in runs if not self.is_finished[r] and (r in self.too_slow) == is_slow]
            size = max(1, -(-len(own) // PIECES))
            queue.extend(own[at : at + size] for at in range(0, len(own), size))

    def give_to_cores(self, runs: list[int]) -> None:
        self.too_slow.update(runs)
        self.give_back(runs)

    def is_to_blame(self, runs: list[int]) -> bool:
        """Note that their worker died. Unless a run is to blame, they are all tried again."""
        self.deaths.update(runs)
        if len(runs) == 1 and self.deaths[runs[0]] >= MOST_DEATHS:
            return True
        self.give_back(runs)
        return False


def first_of(pieces: deque[list[int]], most: int) -> list[int]:
    piece = pieces.popleft()
    if rest := piece[most:]:
        pieces.appendleft(rest)
    return piece[:most]
