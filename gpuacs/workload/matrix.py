"""The interference matrix: how much classes of container slow each other."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass

from gpuacs.errors import quoted, suggestion

MAX_CLASSES = 1024


@dataclass(frozen=True)
class Matrix:
    """The speed of a row's class beside a column's, relative to its speed alone.

    Classes are sorted, so that the order in which they were given changes nothing.
    """

    classes: tuple[str, ...]
    speeds: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, rows: Mapping[str, Mapping[str, float]]) -> "Matrix":
        """Make a matrix from its rows. Raises a ValueError unless the columns match the rows."""
        if not 0 < len(rows) <= MAX_CLASSES:
            raise ValueError(f"has {len(rows):,} classes, but needs from 1 to {MAX_CLASSES:,}")
        classes = tuple(sorted(rows))
        for name, row in rows.items():
            if extra := [other for other in row if other not in rows]:
                advice = suggestion(extra[0], classes[:30])
                raise ValueError(f"has a column but no row for {quoted(extra[0])}. {advice}")
            if missing := [other for other in classes if other not in row]:
                raise ValueError(f"has no speed for {quoted(name)} beside {quoted(missing[0])}")
        return cls(classes, tuple(tuple(rows[a][b] for b in classes) for a in classes))

    def rows(self) -> dict[str, dict[str, float]]:
        rows = (dict(zip(self.classes, row, strict=True)) for row in self.speeds)
        return dict(zip(self.classes, rows, strict=True))

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.classes, self.speeds]).encode()).hexdigest()


# Measured on a V100 by Narayanan et al., "Heterogeneity-Aware Cluster Scheduling Policies for Deep
# Learning Workloads" (Gavel), OSDI 2020.
GAVEL_V100 = {
    "resnet18": (1.00, 0.50, 0.76, 1.00, 1.00),
    "resnet50": (0.84, 0.50, 0.58, 0.69, 0.67),
    "transformer": (0.46, 0.21, 0.74, 0.75, 0.67),
    "lm": (0.79, 0.38, 0.81, 0.65, 0.65),
    "a3c": (0.80, 0.23, 0.86, 0.50, 0.51),
}
BUILT_IN = {
    "gavel_v100": Matrix.of(
        {name: dict(zip(GAVEL_V100, row, strict=True)) for name, row in GAVEL_V100.items()}
    )
}
