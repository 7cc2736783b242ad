"""Parsing a table's durations and points in time into microseconds, with NaN for no value."""

from dataclasses import replace

import numpy as np
import polars as pl

from gpuacs.text.dates import dates, holds_dates
from gpuacs.text.numbers import Floats, amounts, as_floats, unrounded, within_limit
from gpuacs.text.table import Table, mask
from gpuacs.text.units import TIME, TIME_UNITS

SECOND, MINUTE, HOUR, DAY = (TIME.units[unit] for unit in ("s", "min", "h", "d"))
SPAN = replace(TIME, examples="90, 1.5s, 2h or 01:30:00", units=TIME_UNITS)
INSTANT = replace(SPAN, examples="90, 2h or 2024-01-31 14:05:00")

CLOCK = (
    r"^(?:(?P<days>[0-9]+)(?:-| days?,? ))?"
    r"(?P<a>[0-9]+)(?::(?P<b>[0-5]?[0-9]))?(?::(?P<c>[0-5]?[0-9]))?(?:[.,](?P<part>[0-9]+))?$"
)
SERIAL_DAYS = 36526, 54789  # the years 2000 to 2049, as spreadsheets number their days
PACKED_DAYS = 20000101, 20491231


def durations(table: Table, name: str, unit: float | None = None, slurm: bool = False) -> Floats:
    """Read a column of durations, such as 90, 1.5h or 2-01:30:00.

    Args:
        table: The table.
        name: The column.
        unit: The microseconds in a number without a unit. The default is a second.
        slurm: Whether to read 1:30 as minutes and seconds, and 2-1:30 as days, hours and minutes,
            as Slurm does. Otherwise they are refused as ambiguous.
    """
    column = table.column(name)
    if column.dtype == pl.Duration:
        values = as_floats(column.dt.total_microseconds())
        table.refuse(values < 0, name, "is negative")
        return within_limit(table, name, values, SPAN)
    if column.dtype.is_numeric():
        return amounts(table, name, SPAN, unit)
    text = table.text(name)
    if not (is_clock := mask(text.str.contains(r":|^[0-9]+-[0-9]"))).any():
        return amounts(table, name, SPAN, unit)
    parts = text.str.extract_groups(CLOCK).struct.unnest()
    days, a, b, c = (as_floats(parts[field]) for field in ("days", "a", "b", "c"))
    table.refuse(is_clock & np.isnan(a), name, f"is not a time such as {SPAN.examples}")
    if not slurm:
        cause = "may be hours and minutes, or minutes and seconds. Write it as 01:30:00 or 90min."
        table.refuse(is_clock & np.isnan(c), name, cause)
    first = np.where(np.isnan(days) & np.isnan(c), MINUTE, HOUR)
    days, b, c, part = map(np.nan_to_num, (days, b, c, as_floats("0." + parts["part"])))
    with np.errstate(over="ignore"):
        clock = np.rint(days * DAY + a * first + b * (first // 60) + (c + part) * SECOND)
    others = table.with_column(name, text.set(pl.Series(is_clock), None))
    values = np.where(is_clock, clock, amounts(others, name, SPAN, unit))
    return within_limit(table, name, values, SPAN)


def instants(table: Table, name: str, unit: float | None = None) -> Floats:
    """Read a column of points in time: dates, or else durations since the table's own zero."""
    if not table.has(name):
        return np.full(len(table), np.nan)
    column = table.column(name)
    if column.dtype in (pl.Datetime, pl.Date):
        return as_floats(column.dt.epoch("us"))
    if holds_dates(table, name):
        return dates(table, name)
    if column.dtype == pl.Duration or (
        column.dtype == pl.String and column.str.contains(":").any()
    ):
        return durations(table, name, unit)
    values = np.rint(unrounded(table, name, INSTANT, unit))
    cause = "is above the limit of 10^11 s. For milliseconds, end the column's name in _ms."
    table.refuse(values > TIME.most, name, cause)
    return values


def refuse_serial_days(table: Table, name: str, values: Floats, advice: str = "") -> None:
    """Refuse dates that were read as seconds: a spreadsheet's day numbers, or 20240131."""
    column = table.column(name)
    if not column.dtype.is_numeric() and (
        column.dtype == pl.Duration or table.values(name).str.contains(r"[:\pL]").any()
    ):
        return  # 11:00:00 and 12h are among those numbers of seconds, but say what they are
    known = values[~np.isnan(values)] / SECOND
    in_range = ((known >= SERIAL_DAYS[0]) & (known < SERIAL_DAYS[1])).all()
    if in_range and (len(known) > 1 or (known % 1).any()):
        cause = f"may be a spreadsheet's number for a date. Save the column as dates{advice}."
        table.refuse(~np.isnan(values), name, cause)
    if len(known) and PACKED_DAYS[0] <= known.min() and known.max() <= PACKED_DAYS[1]:
        month, day = known // 100 % 100, known % 100
        if ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (day % 1 == 0)).all():
            cause = f"may be a date without its dashes. Write it as 2024-01-31{advice}."
            table.refuse(~np.isnan(values), name, cause)
