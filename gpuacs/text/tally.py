"""What a reader did with a file's rows, and what it assumed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


@dataclass
class RowTally:
    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # a reason reads on from its count
    notes: list[str] = field(default_factory=list)

    @property
    def used(self) -> int:
        return self.rows - self.skipped.total()

    def skip_rows(self, unusable: Mapping[str, Mask]) -> Mask:
        """The rows that no reason applies to. Each of the others counts under its first."""
        kept = np.ones(len(next(iter(unusable.values()))), bool)
        for reason, rows in unusable.items():
            if count := int(np.count_nonzero(kept & rows)):
                self.skipped[reason] += count
            kept &= ~rows
        return kept

    def note(self, what: str, rows: Mask | int) -> None:
        """Notes an assumption with the number of rows that it was made for, unless that is 0."""
        if count := int(np.sum(rows)):
            self.notes.append(f"{what}: {count:,}")

    def add(self, other: "RowTally") -> None:
        """Takes in the counts of another file of the same log."""
        self.rows += other.rows
        self.skipped += other.skipped
        self.notes += [note for note in other.notes if note not in self.notes]

    def reasons(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
