"""Parsing a table's numbers, with either decimal mark, thousands separators and units.

They become floats in the engine's unit, with NaN for no value. A float is exact up to 9 × 10^15.
Polars converts the digits. What is decided here is which mark is the decimal one.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gpuacs.text.table import Table, mask
from gpuacs.text.units import MAX_GPUS, Dimension

Floats = NDArray[np.float64]

COUNT = Dimension("2", {"": 1}, "1", MAX_GPUS)
NUMBER_AND_UNIT = r"^([-+]?[0-9.,][0-9.,' ]*(?:[eE][-+]?[0-9]{1,3})?) *(\pL.*)?$"
AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1.234 and 1,234
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands


def as_floats(cells: pl.Series) -> Floats:
    """Convert a column to an array, with NaN for a cell that is null or no number."""
    return cells.cast(pl.Float64, strict=False).to_numpy()


def number_pattern(mark: str) -> str:
    """Return the regular expression for a number with this decimal mark, point or comma."""
    decimal, thousands = MARKS[mark]
    whole = rf"([0-9]*|[1-9][0-9]{{0,2}}([{thousands}' ][0-9]{{3}})+)"
    return rf"^[-+]?{whole}([{decimal}][0-9]*)?([eE][-+]?[0-9]+)?$"


def evident_marks(digits: pl.Series) -> set[str]:
    """Return the decimal marks that some cell requires, as 1,5 requires the comma."""
    point, comma = (digits.str.contains(number_pattern(mark)) for mark in MARKS)
    shown = {"point": point & ~comma, "comma": comma & ~point}
    return {mark for mark, cells in shown.items() if cells.any()}


def decimal_mark(table: Table, name: str, digits: pl.Series) -> str:
    """Return a column's decimal mark: as set, or as the column or else the table shows.

    If nothing shows it, a cell such as 1,234 is refused.
    """
    if table.style.decimal:
        return table.style.decimal
    shown, ambiguous = evident_marks(digits), digits.str.contains(AMBIGUOUS)
    if not shown and table.style.is_whole:
        return (
            "comma" if digits.filter(ambiguous).str.contains(".", literal=True).any() else "point"
        )
    if not shown and ambiguous.any():
        columns = table.frame.select(pl.col(pl.String)).iter_columns()
        shown = set().union(*map(evident_marks, columns))
    if len(shown) == 1:
        return shown.pop()
    if len(evident_marks(digits)) > 1:
        cause = "has a decimal comma, but other cells of its column have a decimal point"
        table.refuse(~digits.str.contains(number_pattern("point")), name, cause)
    if table.header.separator != ";" and not shown:  # there, 1.234 is always a fraction
        ambiguous &= digits.str.contains(",", literal=True)
    cause = "may be a fraction or thousands. Set workload.decimal to point or comma."
    table.refuse(ambiguous, name, cause)
    return "point"


def unit_sizes(table: Table, name: str, units: pl.Series, dimension: Dimension) -> Floats:
    """Return the size of each cell's unit, and refuse a unit that is unknown."""
    sizes = {}
    for unit in units.drop_nulls().unique(maintain_order=True):
        try:
            sizes[unit] = float(dimension.unit_size(unit, ""))
        except ValueError as error:
            table.refuse(units == unit, name, str(error).strip())
    return units.replace_strict(sizes, default=None, return_dtype=pl.Float64).to_numpy()


def parse_numbers(table: Table, name: str, dimension: Dimension) -> tuple[Floats, Floats | None]:
    """Parse a column of text into numbers and, if any cell has a unit, the units' sizes."""
    text = table.values(name)
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and not text.str.contains(AMBIGUOUS).any():
        return plain.to_numpy(), None
    parts = text.str.normalize("NFKC").str.extract_groups(NUMBER_AND_UNIT).struct.unnest()
    digits, units = parts["1"].str.strip_chars(), parts["2"]
    mark = decimal_mark(table, name, digits)
    decimal, thousands = MARKS[mark]
    bare = digits.str.replace_all(f"[{thousands}' ]", "").str.replace(decimal, ".", literal=True)
    numbers = bare.cast(pl.Float64, strict=False)
    is_read = mask(digits.str.contains(number_pattern(mark)) & numbers.is_not_null())
    cause = f"is not an amount such as {dimension.examples}"
    table.refuse(mask(text.is_not_null()) & ~is_read, name, cause)
    return numbers.to_numpy(), unit_sizes(table, name, units, dimension)


def unrounded(table: Table, name: str, dimension: Dimension, unit: float | None) -> Floats:
    """Read a column of amounts, without rounding them or checking their limit.

    Args:
        table: The table. If it lacks the column, every value is NaN.
        name: The column. In it, -1 is no value, as in many logs.
        dimension: What the amounts measure, and so which units a cell may have.
        unit: The size of a number without a unit, if not the dimension's own.
    """
    if not table.has(name):
        return np.full(len(table), np.nan)
    if (column := table.column(name)).dtype.is_numeric():
        numbers, own = column.cast(pl.Float64).to_numpy(), None
    else:
        numbers, own = parse_numbers(table, name, dimension)
    numbers = np.where(numbers == -1, np.nan, numbers)
    table.refuse(numbers < 0, name, "is negative")
    sizes = np.full(len(table), np.nan) if own is None else own
    if (bare := unit or dimension.units.get("")) is None:
        cause = f"needs a unit, as in {dimension.examples}, or its column a name such as ram_gb"
        table.refuse(np.isnan(sizes) & (numbers > 0), name, cause)
    with np.errstate(over="ignore"):
        return numbers * np.where(np.isnan(sizes), bare or 1, sizes)


def within_limit(table: Table, name: str, values: Floats, dimension: Dimension) -> Floats:
    """Return a column's values, or refuse the first that is above the dimension's limit."""
    cause = f"is above the limit of {dimension.spell(dimension.most)}"
    table.refuse(values > dimension.most, name, cause)
    return values


def amounts(table: Table, name: str, dimension: Dimension, unit: float | None = None) -> Floats:
    """Read a column of amounts, rounded to whole units of the engine but never down to 0."""
    values = within_limit(table, name, unrounded(table, name, dimension, unit), dimension)
    return np.maximum(np.rint(values), values > 0)


def counts(table: Table, name: str) -> Floats:
    """Read a column of counts, such as GPUs. Fractions are left for the reader to round."""
    return within_limit(table, name, unrounded(table, name, COUNT, 1), COUNT)


def first_known(*choices: Floats) -> Floats:
    """Return each row's first value that is not NaN."""
    known = choices[0]
    for other in choices[1:]:
        known = np.where(np.isnan(known), other, known)
    return known
