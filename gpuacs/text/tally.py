"""Counting the rows that a reader used and skipped, and noting what it assumed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


@dataclass
class RowTally:
    """A file's number of rows, those that were skipped, and notes for the user."""

    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason, as "with no size"
    notes: list[str] = field(default_factory=list)

    @property
    def used(self) -> int:
        return self.rows - self.skipped.total()

    def skip_rows(self, unusable: Mapping[str, Mask]) -> Mask:
        """Count each unusable row under its first reason, and return the mask of the others."""
        kept = np.ones(len(next(iter(unusable.values()))), bool)
        for reason, rows in unusable.items():
            if count := int(np.count_nonzero(kept & rows)):
                self.skipped[reason] += count
            kept &= ~rows
        return kept

    def note(self, what: str, rows: Mask | int) -> None:
        """Note an assumption with the number of rows that it was made for, unless that is 0."""
        if count := int(np.sum(rows)):
            self.notes.append(f"{what}: {count:,}")

    def add(self, other: "RowTally") -> None:
        """Add the counts and notes of another file of the same log."""
        self.rows += other.rows
        self.skipped += other.skipped
        self.notes += [note for note in other.notes if note not in self.notes]

    def reasons(self) -> str:
        """Describe the skipped rows, as in "3 with no size, 1 with no runtime"."""
        return ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
