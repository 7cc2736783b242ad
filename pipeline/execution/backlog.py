"""The runs that wait for an actor, and what becomes of those whose actor is lost."""

from collections import Counter, deque
from typing import Any

MOST_DEATHS = 3  # of a run's workers, the last with no other run in its batch, before it has failed
PIECES = 64  # of a lost batch: few deaths single out a culprit, and a GPU's pieces stay of some use


class Backlog:
    def __init__(self, numbers: Any) -> None:
        self.untried = numbers
        self.returned: deque[list[int]] = deque()
        self.deaths: Counter[int] = Counter()

    def __len__(self) -> int:
        return len(self.untried) + sum(map(len, self.returned))

    def take(self, most: int) -> list[int]:
        if self.returned:
            return self.returned.popleft()
        batch, self.untried = self.untried[:most], self.untried[most:]
        return [int(number) for number in batch]

    def give_back(self, runs: list[int]) -> None:
        size = max(1, -(-len(runs) // PIECES))
        self.returned += (runs[at : at + size] for at in range(0, len(runs), size))

    def is_to_blame(self, runs: list[int]) -> bool:
        """Note that their worker died. Unless a run is to blame, they are all tried again."""
        self.deaths.update(runs)
        if len(runs) == 1 and self.deaths[runs[0]] >= MOST_DEATHS:
            return True
        self.give_back(runs)
        return False
