"""A fill test's curve, from the engine's notes."""

import numpy as np

from gpuacs.engine.fill_curve import HUNDREDTHS
from gpuacs.engine.language import Float64s, Int64s

FILL_COLUMNS = ("offered", "allocated", "stranded")


def fill_curve(notes: Int64s, allocated: Int64s, stranded: Int64s) -> Float64s:
    """Return a row of the `FILL_COLUMNS` for each whole percent offered, as shares of all GPUs.

    A percent with no note takes its two neighbours' notes, and is left out if they have none.
    """
    sums = np.column_stack([notes, allocated, stranded])[
        : np.flatnonzero(notes).max(initial=-1) + 1
    ]
    padded = np.pad(sums, ((1, 1), (0, 0)))
    sums = np.where(sums[:, :1] > 0, sums, padded[:-2] + padded[2:])
    percents = np.flatnonzero(sums[:, 0])
    means = np.round(sums[percents, 1:] / sums[percents, :1]) / HUNDREDTHS
    return np.column_stack([percents / 100, means])
