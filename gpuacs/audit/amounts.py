"""Converting the tables' floats back to the integers in which the run was exact."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

LARGEST = 2**62  # so that two amounts add up within an int64
LATEST = LARGEST + 2**57  # microseconds: all the runtimes may follow the latest submit
LARGEST_INDEX = 2**31  # so that a pair of nodes makes one int64
EXACT_BITS = 51  # below this, the two roundings on the way to a table lose less than half a unit


class Unit(NamedTuple):
    """A unit of the tables, with the number and the name of the engine's units in it."""

    symbol: str
    steps: int
    step: str

    def whole(self, value: pl.Expr) -> pl.Expr:
        """Convert to integers. Only the fraction is scaled as a float, which adds no error."""
        floor = value.floor()
        fraction = ((value - floor) * self.steps).round()
        return floor.cast(pl.Int64) * self.steps + fraction.cast(pl.Int64)

    def between_steps(self, value: pl.Expr) -> pl.Expr:
        """Return whether a value is not a whole number of the engine's units."""
        steps = value * self.steps
        return (steps - steps.round()).abs() > 1e-6 + steps / (1 << (EXACT_BITS - 1))

    def show(self, whole: int) -> str:
        return f"{(Decimal(whole) / self.steps).normalize():f} {self.symbol}"


SECONDS = Unit("s", 10**6, "microseconds")
CORES = Unit("cores", 10**3, "millicores")
GB = Unit("GB", 10**9, "bytes")
MBPS = Unit("Mbps", 10**6, "bit/s")
GPUS = Unit("GPUs", 1, "GPUs")

SHARED_GPUS = Unit("GPUs", 10**3, "thousandths")

TIMES = ("submit", "start", "finish", "rejected_at", "walltime", "runtime", "deadline", "time")
OF_HOLDS = ("eligible", "not_before", "released")
OF_ATTEMPTS = ("booked", "length", "restarting", "checkpointing", "kept")
OF_RESTARTS = (*OF_ATTEMPTS, "planned_walltime", "begins", "allowed", "saved")
UNITS = {
    **dict.fromkeys(
        (*TIMES, *OF_HOLDS, "end", "pause", "overtime", *OF_RESTARTS, "down", "up", "asleep"),
        SECONDS,
    ),
    **dict.fromkeys(("cpu", "cpu_min", "cpu_max", "cpu_usage", "virtual_cpu"), CORES),
    **dict.fromkeys(("ram_gb", "ram_min_gb", "ram_max_gb"), GB),
    **dict.fromkeys(("bandwidth_mbps", "bandwidth_min_mbps", "bandwidth_max_mbps"), MBPS),
}


def in_whole_units(table: pl.DataFrame) -> pl.DataFrame:
    """Convert a table to microseconds, millicores, bytes and bit/s. Columns keep their names."""
    measured = [name for name in table.columns if name in UNITS]
    return table.lazy().with_columns(UNITS[name].whole(pl.col(name)) for name in measured).collect()


def max_error(whole: Ints) -> Ints:
    """Return how far a converted amount may be from the true one: 0 below 71 years or 2.25 PB.

    Rounding keeps order, so only sums and differences need to allow for it.
    """
    return whole >> EXACT_BITS


def max_error_of(whole: pl.Expr) -> pl.Expr:
    """Return `max_error` as a Polars expression."""
    return whole // (1 << EXACT_BITS)
