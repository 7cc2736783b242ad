"""A table's numbers, with either decimal mark, thousands separators and units.

They come as floats of the engine's unit, with NaN for no value. A float is exact up to 9 × 10^15.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gpuacs.text.table import Table, mask
from gpuacs.text.units import MAX_GPUS, Dimension

Floats = NDArray[np.float64]

COUNT = Dimension("2", {"": 1}, "1", MAX_GPUS)
NUMBER_AND_UNIT = r"^([-+]?[0-9.,][0-9.,' ]*(?:[eE][-+]?[0-9]{1,3})?) *(\pL.*)?$"
EITHER = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1.234 and 1,234
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands


def as_floats(cells: pl.Series) -> Floats:
    """Convert a column to an array, with NaN for a cell that is null or no number."""
    return cells.cast(pl.Float64, strict=False).to_numpy()


def pattern(mark: str) -> str:
    decimal, thousands = MARKS[mark]
    whole = rf"([0-9]*|[1-9][0-9]{{0,2}}([{thousands}' ][0-9]{{3}})+)"
    return rf"^[-+]?{whole}([{decimal}][0-9]*)?([eE][-+]?[0-9]+)?$"


def marks_shown(digits: pl.Series) -> set[str]:
    """The decimal marks with which alone some of these can be read."""
    point, comma = (digits.str.contains(pattern(mark)) for mark in MARKS)
    shown = {"point": point & ~comma, "comma": comma & ~point}
    return {mark for mark, cells in shown.items() if cells.any()}


def decimal_mark(table: Table, name: str, digits: pl.Series) -> str:
    """As the user says, or the column shows, or else the rest of the table."""
    if table.style.decimal:
        return table.style.decimal
    shown, doubtful = marks_shown(digits), digits.str.contains(EITHER)
    if not shown and table.style.is_whole:
        return "comma" if digits.filter(doubtful).str.contains(".", literal=True).any() else "point"
    if not shown and doubtful.any():
        columns = table.frame.select(pl.col(pl.String)).iter_columns()
        shown = set().union(*map(marks_shown, columns))
    if len(shown) == 1:
        return shown.pop()
    if len(marks_shown(digits)) > 1:
        cause = "has a decimal comma, but other cells of its column have a decimal point"
        table.refuse(~digits.str.contains(pattern("point")), name, cause)
    if table.header.separator != ";" and not shown:  # programs write 1.234, and mean a fraction
        doubtful &= digits.str.contains(",", literal=True)
    cause = "may be a fraction or thousands. Set workload.decimal to point or comma."
    table.refuse(doubtful, name, cause)
    return "point"


def unit_sizes(table: Table, name: str, units: pl.Series, dimension: Dimension) -> Floats:
    sizes = {}
    for unit in units.drop_nulls().unique(maintain_order=True):
        try:
            sizes[unit] = float(dimension.unit_size(unit, ""))
        except ValueError as error:
            table.refuse(units == unit, name, str(error).strip())
    return units.replace_strict(sizes, default=None, return_dtype=pl.Float64).to_numpy()


def spelled_numbers(table: Table, name: str, dimension: Dimension) -> tuple[Floats, Floats | None]:
    """The numbers, and the sizes of their own units if any has one."""
    text = table.values(name)
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and not text.str.contains(EITHER).any():
        return plain.to_numpy(), None
    parts = text.str.normalize("NFKC").str.extract_groups(NUMBER_AND_UNIT).struct.unnest()
    digits, units = parts["1"].str.strip_chars(), parts["2"]
    mark = decimal_mark(table, name, digits)
    decimal, thousands = MARKS[mark]
    bare = digits.str.replace_all(f"[{thousands}' ]", "").str.replace(decimal, ".", literal=True)
    numbers = bare.cast(pl.Float64, strict=False)
    is_read = mask(digits.str.contains(pattern(mark)) & numbers.is_not_null())
    cause = f"is not an amount such as {dimension.examples}"
    table.refuse(mask(text.is_not_null()) & ~is_read, name, cause)
    return numbers.to_numpy(), unit_sizes(table, name, units, dimension)


def unrounded(table: Table, name: str, dimension: Dimension, unit: float | None) -> Floats:
    """`unit` is the size of a bare number. -1 is what logs write for an unknown value."""
    if not table.has(name):
        return np.full(len(table), np.nan)
    if (column := table.column(name)).dtype.is_numeric():
        numbers, own = column.cast(pl.Float64).to_numpy(), None
    else:
        numbers, own = spelled_numbers(table, name, dimension)
    numbers = np.where(numbers == -1, np.nan, numbers)
    table.refuse(numbers < 0, name, "is negative")
    sizes = np.full(len(table), np.nan) if own is None else own
    if (bare := unit or dimension.units.get("")) is None:
        cause = f"needs a unit, as in {dimension.examples}, or its column a name such as ram_gb"
        table.refuse(np.isnan(sizes) & (numbers > 0), name, cause)
    with np.errstate(over="ignore"):
        return numbers * np.where(np.isnan(sizes), bare or 1, sizes)


def within_limit(table: Table, name: str, values: Floats, dimension: Dimension) -> Floats:
    cause = f"is above the limit of {dimension.spell(dimension.most)}"
    table.refuse(values > dimension.most, name, cause)
    return values


def amounts(table: Table, name: str, dimension: Dimension, unit: float | None = None) -> Floats:
    """Rounded to the nearest step, but never to 0."""
    values = within_limit(table, name, unrounded(table, name, dimension, unit), dimension)
    return np.maximum(np.rint(values), values > 0)


def counts(table: Table, name: str) -> Floats:
    """Not rounded, so that a reader can say what it does with a fraction."""
    return within_limit(table, name, unrounded(table, name, COUNT, 1), COUNT)


def first_known(*choices: Floats) -> Floats:
    known = choices[0]
    for other in choices[1:]:
        known = np.where(np.isnan(known), other, known)
    return known
