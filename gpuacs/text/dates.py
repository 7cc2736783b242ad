"""Parsing a table's dates into floats of microseconds since 1970, with NaN for no value.

Polars parses them from a list of formats. Left to infer one, it would take 01/02/2024 as
1 February in silence, and would find none for a month's name or for AM and PM.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import polars as pl

from gpuacs.text.numbers import Floats, as_floats
from gpuacs.text.table import Table, mask

PARTS = (
    r"(?i)^(?:[a-z]{3,9},? +)??"  # a day of the week
    r"(?P<day>(?:[0-9]{1,4}|[a-z]{3,9})[-/. ] ?(?:[0-9]{1,2}|[a-z]{3,9}),?[-/. ] ?[0-9]{1,4})"
    r"(?:(?:T|,? +|-)(?P<time>[0-9]{1,2}:[0-9]{2}[0-9:.,]* *(?:[ap]m)?)"
    r" *(?P<utc>Z|UTC|GMT)?(?P<offset>[-+][0-9:]{2,5})?)?$"
)
CTIME = r"^\pL{3} (\pL{3} +[0-9]{1,2}) ([0-9:]{8}(?: [A-Z]{3,4})?) ([0-9]{4})$"  # as `date` prints
ISO_SECONDS = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9:]{8}$"
EITHER_ORDER = r"^[0-9]{1,2}[-/ ] ?[0-9]"  # between points, the day is always first
UNCLEAR_YEAR = r"^[0-9]{1,2}-[0-9]{1,2}-[0-9]{1,2}$"  # 24-03-14
ORDERS = ("day_first", "month_first")

# A day is parsed with spaces between its parts. %y is tried first, as %Y takes 24 for the year 24.
YEAR_FIRST = ("%Y %m %d", "%Y %b %d")
DAY_FIRST = ("%d %m %y", "%d %m %Y", "%d %b %y", "%d %b %Y")
MONTH_FIRST = ("%m %d %y", "%m %d %Y", "%b %d %y", "%b %d %Y")
TIMES = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")


def parse(text: pl.Series, formats: Iterable[str], unit: Literal["us", "ns"] = "us") -> Floats:
    """Parse each cell with the first format that fits it. Equal cells are parsed once."""
    cells = text.drop_nulls().unique()
    tries = (cells.str.to_datetime(each, time_unit=unit, strict=False) for each in formats)
    parsed = pl.select(pl.coalesce(tries).dt.epoch(unit)).to_series()
    return as_floats(text.replace_strict(cells, parsed, default=None, return_dtype=pl.Int64))


def parse_times(times: pl.Series) -> Floats:
    """Parse times of day into microseconds since midnight. A null is midnight."""
    times = times.fill_null("0:00").str.to_lowercase().str.replace(",", ".").str.strip_chars()
    times = times.str.replace("^0?0(:.*m)$", "12$1")  # %I takes neither 0:30 pm
    times = times.str.replace("^((?:1[3-9]|2.):.*?) *pm$", "$1")  # nor 13:30 pm
    return np.rint(parse("1970-01-01 " + times, (f"%F {each}" for each in TIMES), "ns") / 1000)


def parse_days(days: pl.Series, order: str) -> Floats:
    """Parse days. `order` settles only those that may have the day or the month first."""
    words = days.str.replace_all("[-/., ]+", " ").str.replace(r"(\pL{3})\pL+", "$1")
    words = words.str.replace(" 69$", " 1969")  # the Unix epoch west of Greenwich, not 2069
    is_month_first = mask(days.str.contains(r"^\pL"))
    if order == "month_first":
        is_month_first = is_month_first | mask(days.str.contains(EITHER_ORDER))
    return np.select(
        [mask(days.str.contains("^[0-9]{4}")), is_month_first],
        [parse(words, YEAR_FIRST), parse(words, MONTH_FIRST)],
        parse(words, DAY_FIRST),
    )


def with_time_last(text: pl.Series) -> pl.Series:
    """Rewrite `Thu Mar 14 09:00:00 2024` as `Mar 14 2024 09:00:00`."""
    return text.str.replace(CTIME, "$1 $3 $2").str.replace_all("  +", " ")


def date_parts(text: pl.Series) -> pl.DataFrame:
    """Split dates into the columns day, time, utc and offset."""
    return with_time_last(text.str.normalize("NFKC")).str.extract_groups(PARTS).struct.unnest()


def date_order(table: Table, name: str, days: pl.Series) -> str:
    """Return day_first or month_first: as set, or as a day past the 12th in the table shows."""
    is_unclear = mask(days.str.contains(EITHER_ORDER))
    if table.style.date_order or not is_unclear.any():
        return table.style.date_order or "day_first"
    columns = table.frame.select(pl.col(pl.String)).iter_columns()
    all_days = pl.concat(date_parts(column)["day"] for column in columns).unique()
    evidence = all_days.filter(all_days.str.contains(EITHER_ORDER))
    day_first, month_first = (np.isfinite(parse_days(evidence, each)) for each in ORDERS)
    if (day_first > month_first).any() != (month_first > day_first).any():
        return "day_first" if (day_first > month_first).any() else "month_first"
    one, other = (np.nan_to_num(parse_days(days, each)) for each in ORDERS)
    cause = "may have its day or its month first. Set workload.date_order to day_first or"
    table.refuse(one != other, name, f"{cause} month_first.")
    return "day_first"


def dates(table: Table, name: str) -> Floats:
    """Parse a column of dates. One without a time zone is taken as UTC."""
    text = table.values(name)
    if text.str.contains(ISO_SECONDS).all():  # what sacct prints needs no taking apart
        parsed = text.str.to_datetime("%Y-%m-%dT%H:%M:%S", time_unit="us", strict=False)
        if parsed.null_count() == text.null_count():
            return as_floats(parsed.dt.epoch("us"))
    day, time, utc, offset = date_parts(text)
    values = parse_days(day, date_order(table, name, day)) + parse_times(time)
    values += parse("1970-01-01 00:00" + offset.fill_null("+00"), ["%F %H:%M%#z"])
    is_faulty = np.isnan(values) | mask(day.str.contains(UNCLEAR_YEAR))
    cause = "is not a date such as 2024-01-31 14:05:00 or 2024-01-31 14:05+01:00"
    table.refuse(mask(text.is_not_null()) & is_faulty, name, cause)
    if (has_zone := utc.is_not_null() | offset.is_not_null()).any():
        cause = "has no time zone, but other cells of its column have one"
        table.refuse(text.is_not_null() & ~has_zone, name, cause)
    return values


def holds_dates(table: Table, name: str) -> bool:
    """Return whether a column holds dates, judging by its first 100 values."""
    column = table.column(name)
    if column.dtype in (pl.Datetime, pl.Date):
        return True
    if column.dtype.is_numeric() or column.dtype == pl.Duration:
        return False
    sample = with_time_last(table.values(name).drop_nulls().head(100))
    return sample.str.replace(" [A-Z]{3,4}$", "").str.contains(PARTS).any()  # without a zone's name


def is_local(table: Table, name: str) -> bool:
    """Return whether a column holds dates that have no time zone."""
    kind = table.column(name).dtype
    if isinstance(kind, pl.Datetime):
        return kind.time_zone is None
    if kind == pl.Date or not holds_dates(table, name):
        return kind == pl.Date
    first = date_parts(table.values(name).drop_nulls().head(1))
    return first["utc"][0] is None and first["offset"][0] is None
