"""A table's durations and dates, as floats of microseconds with NaN for no value."""

from dataclasses import replace

import numpy as np
import polars as pl

from gpuacs.text.numbers import Floats, amounts, unrounded, within_limit
from gpuacs.text.table import Table, mask
from gpuacs.text.units import TIME, TIME_UNITS

SECOND, MINUTE, HOUR, DAY = (TIME.units[unit] for unit in ("s", "min", "h", "d"))
SPAN = replace(TIME, examples="90, 1.5s, 2h or 01:30:00", units=TIME_UNITS)
INSTANT = replace(SPAN, examples="90, 2h or 2024-01-31 14:05:00")

CLOCK = (
    r"^(?:(?P<days>[0-9]+)(?:-| days?,? ))?"
    r"(?P<a>[0-9]+)(?::(?P<b>[0-5]?[0-9]))?(?::(?P<c>[0-5]?[0-9]))?(?:[.,](?P<part>[0-9]+))?$"
)
DATE = (
    r"(?i)^(?:[a-z]{3,9},? +)??"  # a day of the week
    r"(?P<a>[0-9]{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<b>[0-9]{1,2}|[a-z]{3,9}),?[-/. ] ?"
    r"(?P<c>[0-9]{1,4})"
    r"(?:(?:T|,? +|-)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))? *(?P<half>[ap]m)?"
    r" *(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?$"
)
CTIME = r"^\pL{3} (\pL{3} +[0-9]{1,2}) ([0-9:]{8}(?: [A-Z]{3,4})?) ([0-9]{4})$"  # as `date` prints
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
SERIAL_DAYS = 36526, 54789  # the years 2000 to 2049, as spreadsheets number their days

PACKED_DAYS = 20000101, 20491231


def floats(cells: pl.Series) -> Floats:
    return cells.cast(pl.Float64, strict=False).to_numpy()


def durations(table: Table, name: str, unit: float | None = None, slurm: bool = False) -> Floats:
    """To Slurm 1:30 is minutes and seconds, and 2-1:30 days, hours and minutes."""
    column = table.column(name)
    if column.dtype == pl.Duration:
        values = floats(column.dt.total_microseconds())
        table.refuse(values < 0, name, "is negative")
        return within_limit(table, name, values, SPAN)
    if column.dtype.is_numeric():
        return amounts(table, name, SPAN, unit)
    text = table.text(name)
    if not (is_clock := mask(text.str.contains(r":|^[0-9]+-[0-9]"))).any():
        return amounts(table, name, SPAN, unit)
    parts = text.str.extract_groups(CLOCK).struct.unnest()
    days, a, b, c = (floats(parts[field]) for field in ("days", "a", "b", "c"))
    table.refuse(is_clock & np.isnan(a), name, f"is not a time such as {SPAN.examples}")
    if not slurm:
        cause = "may be hours and minutes, or minutes and seconds. Write it as 01:30:00 or 90min."
        table.refuse(is_clock & np.isnan(c), name, cause)
    first = np.where(np.isnan(days) & np.isnan(c), MINUTE, HOUR)
    days, b, c, part = map(np.nan_to_num, (days, b, c, floats("0." + parts["part"])))
    with np.errstate(over="ignore"):
        clock = np.rint(days * DAY + a * first + b * (first // 60) + (c + part) * SECOND)
    others = table.with_column(name, text.set(pl.Series(is_clock), None))
    values = np.where(is_clock, clock, amounts(others, name, SPAN, unit))
    return within_limit(table, name, values, SPAN)


def year_before_time(text: pl.Series) -> pl.Series:
    return text.str.replace(CTIME, "$1 $3 $2").str.replace_all(" +", " ")


def date_parts(text: pl.Series) -> pl.DataFrame:
    """With months' names as numbers. `order` is null where the day or the month may be first."""
    a, b = pl.col("a"), pl.col("b")
    months = {month: str(number) for number, month in enumerate(MONTHS, 1)}
    order = (
        pl.when(a.str.contains("^[0-9]{4}$"))
        .then(pl.lit("year_first"))
        .when(a.str.contains(r"^\pL"))
        .then(pl.lit("month_first"))
        .when(b.str.contains(r"^\pL") | (pl.col("mark") == "."))
        .then(pl.lit("day_first"))
    )
    named = pl.col("a", "b").str.to_lowercase().str.replace(r"^(\pL{3}).*", "$1").replace(months)
    parts = year_before_time(text.str.normalize("NFKC")).str.extract_groups(DATE).struct.unnest()
    return parts.with_columns(named, order=order).with_columns(
        pl.col("a", "b", "c").cast(pl.Int32, strict=False)
    )


def date_order(table: Table, name: str, parts: pl.DataFrame) -> str:
    """As the user says, or as a day past the 12th shows somewhere in the table."""
    doubtful = parts["order"].is_null() & parts["a"].is_not_null()
    if not doubtful.any() or table.style.date_order:
        return table.style.date_order or "day_first"
    columns = table.frame.select(pl.col(pl.String)).iter_columns()
    dates = pl.concat(map(date_parts, columns)).filter(pl.col("order").is_null())
    day_first, month_first = (dates["a"] > 12).any(), (dates["b"] > 12).any()
    if day_first == month_first:
        cause = "may have its day or its month first. Set workload.date_order to day_first or "
        table.refuse(doubtful & (parts["a"] != parts["b"]), name, f"{cause}month_first.")
    return "day_first" if day_first else "month_first"


def dates(table: Table, name: str) -> Floats:
    """Since 1970. A time without a zone is taken as it stands."""
    text = table.values(name)
    if text.str.contains(r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9:]{8}$").all():
        plain = text.str.to_datetime("%Y-%m-%dT%H:%M:%S", time_unit="us", strict=False)
        if plain.null_count() == text.null_count():
            return floats(plain.dt.epoch("us"))
    parts = date_parts(text)
    order = pl.col("order").fill_null(date_order(table, name, parts))
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    century = pl.when(c < 69).then(2000).when(c < 100).then(1900).otherwise(0)
    day = (
        pl.when(order == "year_first")
        .then(pl.format("{}-{}-{}", a, b, c))
        .when(order == "day_first")
        .then(pl.format("{}-{}-{}", c + century, b, a))
        .otherwise(pl.format("{}-{}-{}", c + century, a, b))
    )
    days = floats(parts.select(day.str.to_date("%Y-%m-%d", strict=False).dt.epoch("d")).to_series())
    hour, minute, second, zone, zone_minute = (
        np.nan_to_num(floats(parts[field].str.replace(",", ".")))
        for field in ("hour", "minute", "second", "zone", "zone_minute")
    )
    half = parts["half"].str.to_lowercase()
    year_unclear = mask(parts["order"].is_null() & (parts["mark"] == "-") & (parts["c"] < 100))
    faulty = mask(text.is_not_null()) & (np.isnan(days) | (hour > 23) | year_unclear)
    table.refuse(
        faulty, name, "is not a date such as 2024-01-31 14:05:00 or 2024-01-31 14:05+01:00"
    )
    if (has_zone := parts["utc"].is_not_null() | parts["sign"].is_not_null()).any():
        cause = "has no time zone, but other cells of its column have one"
        table.refuse(text.is_not_null() & ~has_zone, name, cause)
    hour = np.where(mask(half.is_null()), hour, hour % 12 + 12 * mask(half == "pm"))
    offset = np.where(mask(parts["sign"] == "-"), -1, 1) * (zone * HOUR + zone_minute * MINUTE)
    return days * DAY + hour * HOUR + minute * MINUTE + np.rint(second * SECOND) - offset


def holds_dates(table: Table, name: str) -> bool:
    column = table.column(name)
    if column.dtype in (pl.Datetime, pl.Date):
        return True
    if column.dtype.is_numeric() or column.dtype == pl.Duration:
        return False
    sample = year_before_time(table.values(name).drop_nulls().head(100))
    return sample.str.replace(" [A-Z]{3,4}$", "").str.contains(DATE).any()  # a zone's name


def instants(table: Table, name: str, unit: float | None = None) -> Floats:
    """Dates, or else times on the table's own clock."""
    if not table.has(name):
        return np.full(len(table), np.nan)
    column = table.column(name)
    if column.dtype in (pl.Datetime, pl.Date):
        return floats(column.dt.epoch("us"))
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
    """Dates would pass for seconds as a spreadsheet's numbers of days, or as 20240131."""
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


def is_local(table: Table, name: str) -> bool:
    """Whether a column holds dates that give no zone."""
    kind = table.column(name).dtype
    if isinstance(kind, pl.Datetime):
        return kind.time_zone is None
    if kind == pl.Date or not holds_dates(table, name):
        return kind == pl.Date
    first = date_parts(table.values(name).drop_nulls().head(1))
    return first["utc"][0] is None and first["sign"][0] is None
