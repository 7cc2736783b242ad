"""What tables of faults and of electricity share: finding a column of times, and their errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpuacs.errors import InputError
from gpuacs.text.dates import holds_dates
from gpuacs.text.numbers import Floats
from gpuacs.text.table import Table
from gpuacs.text.times import instants, refuse_serial_days
from gpuacs.text.units import TIME_UNITS

SUFFIXES: dict[str, float | None] = {"utc": None, **TIME_UNITS, "": None}


def spellings(names: Sequence[str]) -> dict[str, float | None]:
    """Return the folded titles that a column of times may have, each with the unit that it says."""
    return {name + suffix: unit for name in names for suffix, unit in SUFFIXES.items()}


def times_in(table: Table, name: str, unit: float | None) -> tuple[Floats, bool]:
    """Return a column of times, and whether they are dates."""
    times, is_dated = instants(table, name, unit), holds_dates(table, name)
    if not is_dated and unit is None:
        refuse_serial_days(table, name, times, ", or end its name in _s for seconds")
    return times, is_dated


@contextmanager
def advising(section: str) -> Iterator[None]:
    """Make an error about an ambiguous cell name this section's key, and not the workload's."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("Set workload.", f"Set {section}.")) from None
