"""Reading traces of faults: InfiniteHBD's JSON, LANL's CSV, and a plain table."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import PlainValidator

from gpuacs.engine.codes import END_OF_TIME
from gpuacs.engine.language import Int64s
from gpuacs.errors import InputError, quoted
from gpuacs.text import files, units
from gpuacs.text.dates import is_local
from gpuacs.text.delimited import LINE
from gpuacs.text.document import Place, as_name
from gpuacs.text.header import Header, Style, find_header, list_names
from gpuacs.text.numbers import counts
from gpuacs.text.source import Source
from gpuacs.text.table import Table, mask, read_table
from gpuacs.text.tally import RowTally
from gpuacs.text.timed import advising, spellings, times_in
from gpuacs.text.validation import Record, errors_at

MAX_BYTES = 256 * files.MIB
UNITS = {
    "server": ("server", "node", "host", "nodename", "hostname", "nodeid", "serverid"),
    "switch": ("switch",),
    "link": ("link",),
}
DOWN = spellings(("down", "downat", "timestart", "start", "starttime", "from"))
UP = spellings(("up", "upat", "timeend", "end", "endtime", "until", "to"))
OF_LANL = ("system", "nodenumz", "probstarted", "probfixed")
KNOWN = {*DOWN, *UP, *OF_LANL, *(name for names in UNITS.values() for name in names)}
DESCRIPTIONS = {
    "infinitehbd": "InfiniteHBD's trace of faults",
    "lanl": "LANL's record of failures",
    "faults": "a table of faults",
}


@dataclass(frozen=True, eq=False)
class FaultTrace:
    """A row for each fault. Times are microseconds, since 1970 if they are dates."""

    path: Path
    format: str
    kinds: list[str]  # server, switch or link
    names: list[str]
    down: Int64s
    up: Int64s  # END_OF_TIME if it is never repaired
    tally: RowTally
    places: list[str] | None = None  # of a plain table's rows, as ":12"
    is_dated: bool = False
    is_local: bool = False  # whether its dates have no time zone
    servers: int | None = None  # that it watched, if it says

    @cached_property
    def digest(self) -> str:
        facts = self.format, self.kinds, self.names, self.is_dated, self.is_local, self.servers
        content = repr(facts).encode() + self.down.tobytes() + self.up.tobytes()
        return hashlib.sha256(content).hexdigest()

    @property
    def span(self) -> tuple[int, int]:
        """From its time 0, or its first fault if it has dates, until its last event."""
        last = max(self.down.max(), self.up[self.up < END_OF_TIME].max(initial=0))
        return int(self.down.min()) if self.is_dated else 0, int(last)

    @cached_property
    def server_outages(self) -> tuple[int, int]:
        """How often a server that was up went down, and their total time down within the span."""
        count = total = 0
        until: dict[str, int] = {}
        rows = zip(self.down.tolist(), self.up.tolist(), self.kinds, self.names, strict=True)
        end = self.span[1]
        for down, up, kind, name in sorted(rows):
            if kind == "server":
                before = until.get(name, down)
                until[name] = max(before, min(up, end))
                count, total = count + (down >= before), total + until[name] - max(before, down)
        return count, total

    def mtbf(self, servers: int) -> float | None:
        """Return one server's mean time up, if the trace watched so many. None if none failed."""
        (count, down), (begin, end) = self.server_outages, self.span
        return max((servers * (end - begin) - down) / count, 1) if count else None

    def error(self, row: int, cause: str) -> InputError:
        place = self.places[row] if self.places else ""
        return InputError(f"{self.path}{place}: {quoted(self.names[row])} {cause}")


class Event(Record):
    node_id: Annotated[str, PlainValidator(as_name)]
    event_time: Annotated[int, PlainValidator(lambda days: units.in_unit(units.TIME, "d", days))]
    event_type: Literal["fault_start", "fault_end"]


def read_infinitehbd(source: Source) -> FaultTrace:
    """Pair each node's starts with its ends, in order. Its faults may overlap, or last no time."""
    document = source.document()
    place, listed = Place(document), document.load()
    if not isinstance(listed, list):
        raise place.error("needs a list of events")
    events = []
    for index, each in enumerate(listed):
        with errors_at(place, index):
            event = Event.model_validate(each)
        events.append((event.event_time, event.event_type == "fault_end", index, event.node_id))
    names, down, up = list[str](), list[int](), list[int]()
    unrepaired: dict[str, list[int]] = defaultdict(list)
    for time, is_end, index, node in sorted(events):
        if not is_end:
            unrepaired[node].append(len(names))
            names.append(node)
            down.append(time)
            up.append(END_OF_TIME)
        elif unrepaired[node]:
            up[unrepaired[node].pop(0)] = time
        else:
            raise place.at(index).error(f"repairs {quoted(node)} before it has failed")
    times = np.array(down, np.int64), np.array(up, np.int64)
    kinds, tally = ["server"] * len(names), RowTally(len(events))
    return FaultTrace(source.path, "infinitehbd", kinds, names, *times, tally)


def faults_in(
    table: Table, format: str, kinds: list[str], names: list[str], down: str, up: str
) -> FaultTrace:
    """Read the times of a table's faults, from the columns `down` and `up`."""
    table.refuse(table.values(down).is_null(), down, "is no time, but every fault needs one")
    (begins, is_dated), (ends, ends_dated) = (
        times_in(table, name, (DOWN | UP).get(name)) for name in (down, up)
    )
    table.refuse(np.isnan(begins), down, "is negative")
    if is_dated != ends_dated:
        cause = f"must be a date if and only if {table.title(down)} is one"
        table.refuse(~np.isnan(ends), up, cause)
    table.refuse(ends < begins, up, "is a repair before its failure")
    repaired = np.where(np.isnan(ends), END_OF_TIME, np.nan_to_num(ends).astype(np.int64))
    before = ": row " if table.source.is_parquet else ":"
    return FaultTrace(
        *(table.source.path, format, kinds, names, begins.astype(np.int64), repaired, table.tally),
        places=[f"{before}{line}" for line in table.frame[LINE]],
        is_dated=is_dated,
        is_local=is_dated and is_local(table, down) and not down.endswith("utc"),
    )


def read_lanl(source: Source, header: Header, style: Style, system: str | None) -> FaultTrace:
    """Read one system's rows. Its `Down Time` is not always the time between the two dates."""
    style = replace(style, date_order=style.date_order or "month_first")
    table = read_table(source, header, (*OF_LANL, "nodes"), style)
    systems = table.names("system")
    listed = sorted(systems.unique(), key=lambda name: (len(name), name))
    if not listed:
        raise source.error("has no fault to replay")
    if system not in listed and (system or len(listed) > 1):
        has = f"has no system {quoted(system)}" if system else f"has {len(listed)} systems"
        raise source.error(f"{has}. Set failures.system to one of {list_names(listed)}.")
    unusable = {
        "of other systems": mask(systems != (system or listed[0])),
        "with no node number": np.isnan(counts(table, "nodenumz")),
    }
    table = table.where(table.tally.skip_rows(unusable))
    names = [f"{number:.0f}" for number in counts(table, "nodenumz")]
    trace = faults_in(table, "lanl", ["server"] * len(names), names, "probstarted", "probfixed")
    stated = int(np.nan_to_num(counts(table, "nodes")).max(initial=0))
    return replace(trace, servers=max(stated, len(set(names))) if stated else None)


def plain_columns(header: Header) -> tuple[dict[str, str], str, str] | None:
    """Return a plain table's column for each kind of unit, and its two of times, if it has them."""
    down, up = (next(filter(header.has, names), None) for names in (DOWN, UP))
    found = {kind: next(filter(header.has, names), "") for kind, names in UNITS.items()}
    of_units = {kind: name for kind, name in found.items() if name}
    return (of_units, down, up) if of_units and down and up else None


def read_plain(source: Source, header: Header | None, style: Style) -> FaultTrace:
    if not header or not (columns := plain_columns(header)):
        raise source.error(
            "is no trace of faults. A table needs the columns server (or switch, or link), down "
            "and up. InfiniteHBD's JSON and LANL's CSV are read too."
        )
    of_units, down, up = columns
    table = read_table(source, header, (*of_units.values(), down, up), style)
    cells = pl.DataFrame({kind: table.text(name) for kind, name in of_units.items()})
    given = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    cause = "is in a row that does not name exactly one server, switch or link"
    table.refuse(given != 1, next(iter(of_units.values())), cause)
    kinds = pl.coalesce(pl.when(pl.col(kind).is_not_null()).then(pl.lit(kind)) for kind in of_units)
    named = cells.select(kind=kinds, name=pl.coalesce(pl.all()))
    return faults_in(table, "faults", named["kind"].to_list(), named["name"].to_list(), down, up)


def is_infinitehbd(source: Source) -> bool:
    return source.has_keys("node_id", "event_type")


def holds_faults(source: Source) -> bool:
    """Return whether a file can only be a trace of faults. Jobs have a start and an end too."""
    if is_infinitehbd(source):
        return True
    header = find_header(source, KNOWN, Style())
    columns = header and plain_columns(header)
    return bool((header and header.has(*OF_LANL)) or (columns and columns[1].startswith("down")))


def read_faults(path: Path, style: Style, system: str | None = None) -> FaultTrace:
    """Read a trace of faults in any format. `system` chooses one of LANL's."""
    source = Source(path, MAX_BYTES)
    source.check_readable()
    with advising("failures"):
        if is_infinitehbd(source):
            trace = read_infinitehbd(source)
        elif (header := find_header(source, KNOWN, style)) and header.has(*OF_LANL):
            trace = read_lanl(source, header, style, system)
        else:
            trace = read_plain(source, header, style)
    if system and trace.format != "lanl":
        raise source.error(f"is {DESCRIPTIONS[trace.format]}, but failures.system is for LANL's")
    if not trace.names:
        skipped = f": skipped {trace.tally.reasons()}" if trace.tally.skipped else ""
        raise source.error(f"has no fault to replay{skipped}")
    trace.tally.note("faults with no repair, which last for good", trace.up == END_OF_TIME)
    return trace
