"""Reading a series of carbon intensity or price, as OpenDC and Electricity Maps publish them."""

import hashlib
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gpuacs.engine.language import Float64s, Int64s
from gpuacs.errors import InputError, quoted
from gpuacs.scale import HOUR, SECOND
from gpuacs.text import files
from gpuacs.text.dates import is_local
from gpuacs.text.header import Header, Style, find_header, folded, header_candidates, list_names
from gpuacs.text.numbers import as_floats, parse_numbers
from gpuacs.text.source import Source
from gpuacs.text.table import Table, read_table
from gpuacs.text.tally import RowTally
from gpuacs.text.timed import advising, spellings, times_in
from gpuacs.text.units import Dimension

MAX_BYTES = 256 * files.MIB
MOST = 10**9
TIMES = spellings(("datetime", "timestamp", "time", "date", "start", "from"))
TIMES |= {"datetimelocal": None, "hour": HOUR}
WORDS = {"carbon": "intensity|carbon(?!free)|co2", "price": "price|cost|tariff"}
GRAMS = {"g": 1, "kg": 10**3, "t": 10**6, "lb": 453.59237, "lbs": 453.59237}
MASS = re.compile(r"(?<![a-z])(kg|g|t|lbs?)[ _]?(?:co2[a-z.-]*)?[ _]?(?:/|per|_)[ _]?[km]wh")
PLAIN = Dimension("231.5", {}, "1", MOST)
UNIX_TIMES = 10**9 * SECOND  # a series that begins later than this counts from 1970


@dataclass(frozen=True, eq=False)
class Series:
    """`value[i]` holds from `time[i]` until `time[i + 1]`, in microseconds."""

    name: str
    time: Int64s
    value: Float64s  # for each kWh
    is_dated: bool  # whether its times count from 1970, in UTC
    tally: RowTally

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.time.tobytes() + self.value.tobytes()).hexdigest()


def header_of(source: Source, style: Style) -> tuple[Header, str]:
    """Return the header, and the name of its column of times."""
    headers = [find_header(source, (), style)] if source.is_parquet else header_candidates(source)
    for header in headers:
        if header and (name := next(filter(header.has, TIMES), None)):
            return header, name
    raise source.error("has no column of times, such as timestamp or Datetime (UTC)")


def value_title(source: Source, header: Header, key: str, chosen: str | None) -> tuple[str, bool]:
    """Return the title of the column of values, and whether another would have done."""
    titles = [each for each in header.titles if each and folded(each) not in TIMES]
    if chosen:
        found = [each for each in titles if folded(chosen) == folded(each)]
        found = found or [each for each in titles if folded(chosen) in folded(each)]
    else:
        named = [each for each in titles if re.search(WORDS[key], folded(each))]
        found = [each for each in named if "percent" not in folded(each)]
        found = found or [each for each in titles if folded(each) == "value"]
    life_cycle = [each for each in found if re.search("lca$|lifecycle", folded(each))]
    if len(life_cycle or found) != 1:
        what = f"matches {quoted(chosen)}" if chosen else f"may hold the {key}"
        raise source.error(
            f"has {'more than one' if found else 'no'} column that {what}. "
            f"Set energy.{key}_column to one of these: {list_names(found or titles)}"
        )
    return (life_cycle or found)[0], len(found) > 1


def series_in(source: Source) -> str | None:
    """Return "carbon" or "price" if a file is such a series, and cannot be a table of jobs."""
    with suppress(InputError):
        header = header_of(source, Style())[0]
        titles = [each for each in header.titles if len(header.titles) == 2 or unit_of(each, "")]
        return next(
            (k for k in WORDS for each in titles if re.search(WORDS[k], folded(each))), None
        )
    return None


def unit_of(title: str, key: str) -> float | None:
    """Return what turns a column's values into grams or money for each kWh, if its title says."""
    title = unicodedata.normalize("NFKC", title).casefold()
    if not (energy := re.search("[km]wh", title)):
        return None
    mass = MASS.search(title) if key == "carbon" else None
    is_cents = key == "price" and re.search(r"(?<![a-z])(ct|c|cents?|p|pence)[ _]?(/|per|_)", title)
    size = GRAMS[mass[1]] if mass else 0.01 if is_cents else 1
    return size / (1000 if energy[0] == "mwh" else 1)


def values_in(table: Table, title: str, key: str) -> Float64s:
    column = table.column(title)
    if column.dtype.is_numeric():
        values = as_floats(column)
    else:
        signed = table.text(title).str.replace("\N{MINUS SIGN}", "-")
        values = parse_numbers(table.with_column(title, signed), title, PLAIN)[0]
    table.refuse(np.abs(values) > MOST, title, "is above the limit of 10^9")
    if key == "carbon":
        table.refuse(values < 0, title, "is negative")
    if (unit := unit_of(title, key)) is None and key == "price":
        table.tally.notes.append("its prices are taken to be for a kWh, as its title has no MWh")
    return values * (unit or 1)


def read_series(path: Path, key: str, column: str | None, style: Style) -> Series:
    """Read the series for `energy.carbon` or `energy.price`, which `key` names."""
    source = Source(path, MAX_BYTES)
    source.check_readable()
    header, name = header_of(source, style)
    title, has_others = value_title(source, header, key, column)
    with advising("energy"):
        table = read_table(source, header, (name, title), style)
        (times, is_dated), values = times_in(table, name, TIMES[name]), values_in(table, title, key)
    tally = table.tally
    table.refuse(np.isnan(times), name, "is no time, but every row needs one")
    is_first = np.zeros(len(times), bool)
    is_first[np.unique(times, return_index=True)[1]] = True
    cause = "is in an earlier row too. A series is of one zone, with its times in UTC."
    table.refuse(~is_first, name, cause)
    kept = tally.skip_rows({"with no value": np.isnan(values)})
    if kept.sum() < 2:
        raise source.error(f"has fewer than two values. For a constant, set energy.{key} to it.")
    order = np.flatnonzero(kept)[np.argsort(times[kept])]
    time = times[order].astype(np.int64)
    steps, often = np.unique(np.diff(time), return_counts=True)
    step = steps[often.argmax()]
    if has_others:
        tally.notes.append(f"{quoted(title)} is used; energy.{key}_column chooses another column")
    if is_dated and is_local(table, name) and not (name.endswith("utc") or source.is_parquet):
        tally.notes.append("its dates have no time zone, and are taken as UTC")
    gaps = f"gaps, of up to {steps[-1] / HOUR:,.4g} h, in which the value before holds"
    tally.note(gaps, int(often[steps > 1.5 * step].sum()))
    is_dated = is_dated or bool(time[0] > UNIX_TIMES)
    return Series(path.name, np.append(time, time[-1] + step), values[order], is_dated, tally)
