"""A plain table, with a row for each job or for each container."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.text import times
from gpuacs.text.header import Header, find_header, folded, widest
from gpuacs.text.numbers import Floats, amounts, counts, first_known
from gpuacs.text.source import Source
from gpuacs.text.table import Table, mask, read_table
from gpuacs.text.units import CPU, MEMORY, TIME, Dimension
from gpuacs.workload.assembly import from_jobs, in_order, whole
from gpuacs.workload.readers.columns import BY_FOLDED, Column, chosen
from gpuacs.workload.reading import Options, Reading
from gpuacs.workload.table import Workload, firsts_of

ABSENT = Column("", None)
SIZES = {"cpu", "cpu_max", "ram", "ram_max", "gpu"}


def header_of(source: Source, options: Options) -> Header | None:
    mapped = {folded(title) for _, title in options.column_map if title}
    return find_header(source, BY_FOLDED.keys() | mapped, options.style)


def recognises(source: Source, options: Options) -> bool:
    return header_of(source, options) is not None


def columns_of(source: Source, header: Header, options: Options) -> dict[str, Column]:
    try:
        columns = chosen(header, options.column_map)
    except ValueError as error:
        raise source.error(str(error)) from None
    if "runtime" in columns or not {"start", "end"} <= columns.keys():
        columns = {key: column for key, column in columns.items() if key not in ("start", "end")}
    is_told = any(BY_FOLDED[folded(key)].quantity == "submit" for key, _ in options.column_map)
    for quantity, lack, is_there in (
        (
            "runtime",
            "times: no runtime or walltime",
            columns.keys() & {"runtime", "walltime", "end"},
        ),
        ("cpu", "sizes: no cpu, ram or gpu", columns.keys() & SIZES),
        (
            "submit",
            "submit times",
            "submit" in columns or is_told or not unread(header, columns).titles,
        ),
    ):
        if not is_there:
            otherwise = " (or =null, for all at once)" if quantity == "submit" else ""
            raise source.error(
                f"has no {lack} among its columns ({header.listed()}). "
                f"If one has another name, set workload.columns.{quantity}=NAME{otherwise}."
            )
    return columns


def unread(header: Header, columns: dict[str, Column]) -> Header:
    read = {"", *(folded(column.title) for column in columns.values())}
    return Header(tuple(title for title in header.titles if folded(title) not in read))


@dataclass(frozen=True)
class Cells:
    table: Table
    columns: dict[str, Column]

    def __getitem__(self, quantity: str) -> Column:
        return self.columns.get(quantity, ABSENT)

    def range(self, quantity: str, dimension: Dimension) -> tuple[Floats, Floats]:
        """One end alone stands for both."""
        ends = self[quantity], self[f"{quantity}_max"]
        low, high = (amounts(self.table, end.title, dimension, end.unit) for end in ends)
        self.table.refuse(high < low, ends[1].title, "is less than the minimum")
        return first_known(low, high), first_known(high, low)

    def instants(self, quantity: str) -> Floats:
        title, unit = self[quantity]
        values = times.instants(self.table, title, unit)
        if unit is None and quantity != "deadline":
            advice = f", or for seconds name it {quantity}_s"
            times.refuse_serial_days(self.table, title, values, advice)
        return values

    def timing(self) -> dict[str, Floats]:
        """Where submit times are dates, the clock starts at the first."""
        table, submit, deadline = self.table, self.instants("submit"), self.instants("deadline")
        walltime = times.durations(table, *self["walltime"])
        runtime = (
            times.durations(table, *self["runtime"]) if "runtime" in self.columns else walltime
        )
        if "end" in self.columns:
            runtime = self.instants("end") - self.instants("start")
            table.refuse(runtime < 0, self["end"].title, "is before the start")
            table.refuse(runtime > TIME.most, self["end"].title, "is too long after the start")
        is_dated = times.holds_dates(table, self["submit"].title)
        if is_dated != times.holds_dates(table, self["deadline"].title):
            cause = "is not on the clock of the submit times. Give both as dates, or neither."
            table.refuse(~np.isnan(deadline), self["deadline"].title, cause)
        first = np.fmin.reduce(submit, initial=np.inf) if is_dated else 0
        table.refuse(submit - first > TIME.most, self["submit"].title, "is too far from the first")
        return {
            "submit": submit - first if "submit" in self.columns else np.zeros(len(table)),
            "runtime": runtime,
            "walltime": np.where((walltime > 0) | (runtime == 0), walltime, np.nan),
            "deadline": np.maximum(deadline - first, 0),
        }


def first_rows(*keys: pl.Series) -> Int64s:
    """For each row, the first that has the same keys."""
    frame = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    first = frame.with_row_index().select(pl.col("index").min().over(frame.columns))
    return first.to_series().to_numpy().astype(np.int64)


def shared(cells: Cells, quantity: str, values: Floats, request: Int64s) -> Floats:
    """A request's time may stand in any of its rows, but they must agree."""
    least = np.full(len(values), np.nan)
    np.fmin.at(least, request, values)
    stated_in = next(q for q in (quantity, "end", "walltime", "id") if q in cells.columns)
    cause = "differs from another row of the same request"
    cells.table.refuse(values > least[request], cells[stated_in].title, cause)
    return least[request]


def with_containers(cells: Cells, jobs: Workload, rows: Int64s, request: Int64s) -> Workload:
    """`jobs` has the requests, and `rows` are those of their containers, in order."""
    table, owner = cells.table, pl.Series(request)
    pods = table.text(cells["pod"].title)
    names = table.text(cells["container"].title)
    place = owner.to_frame().select(pl.int_range(pl.len()).over(pl.first())).to_series()
    names = names.fill_null("c" + place.cast(pl.String))
    named_by = cells.columns.get("container", cells["id"]).title
    is_again = first_rows(owner, names) != np.arange(len(table))
    table.refuse(is_again, named_by, "names an earlier container of its request too")
    own_pod = first_rows(owner, pods.fill_null(names))
    cause = "is in a pod that has the name of a container with no pod, or is that container"
    is_named = mask(pods.is_not_null())
    table.refuse(is_named != is_named[own_pod], named_by, cause)
    opens_pod = own_pod[rows] == rows
    number = np.zeros(len(table), np.int32)
    number[rows[opens_pod]] = np.arange(opens_pod.sum())
    first_container = np.append(np.flatnonzero(request[rows] == rows), len(rows)).astype(np.int32)
    return replace(
        jobs,
        first_container=first_container,
        first_pod=firsts_of(opens_pod)[first_container],
        pod=number[own_pod[rows]],
        container_names=names.gather(rows).to_list(),
        pod_names=pods.fill_null(names).gather(rows[opens_pod]).to_list(),
    )


def identities(cells: Cells) -> tuple[pl.Series, Int64s | None]:
    """Each row's request by name and, if rows are containers, by its first row."""
    table, title = cells.table, cells["id"].title
    if not title:
        return pl.int_range(len(table), eager=True).cast(pl.String), None
    if cells.columns.keys() & {"container", "pod"}:
        ids = table.names(title).str.normalize("NFC")
        alike = ids.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        what = "ids that differ from another only in spelling, taken as other requests"
        table.tally.note(what, ids.n_unique() - alike.n_unique())
        return ids, first_rows(ids)
    advice = (
        ". For a row per container, add a column named container; "
        "to number the jobs, set workload.columns.id=null."
    )
    return table.distinct_names(title, advice), None


def read(source: Source, options: Options) -> Reading:
    if not (header := header_of(source, options) or widest(source)):
        raise source.error("is not a table: no line has cells between commas, semicolons or tabs")
    columns = columns_of(source, header, options)
    table = read_table(source, header, (each.title for each in columns.values()), options.style)
    cells, tally = Cells(table, columns), table.tally
    (ids, request), timing = identities(cells), cells.timing()
    sizes = dict(zip(("cpu_min", "cpu_max"), cells.range("cpu", CPU), strict=True))
    sizes |= zip(("ram_min", "ram_max"), cells.range("ram", MEMORY), strict=True)
    gpu = counts(table, cells["gpu"].title)
    sizes["gpu"] = np.ceil(gpu)
    unsized = np.logical_and.reduce([np.isnan(values) for values in sizes.values()])
    if request is not None:
        timing = {key: shared(cells, key, values, request) for key, values in timing.items()}
        unsized = np.bincount(request, ~unsized, len(table))[request] == 0
    kept = tally.sift(
        {
            "with no submit time": np.isnan(timing["submit"]),
            "with no runtime": np.isnan(timing["runtime"]),
            "with no size": unsized,
        }
    )
    rows = heads = in_order(timing["submit"], kept)
    if request is not None:
        rows = rows[np.lexsort((request[rows], timing["submit"][rows]))]
        heads = rows[request[rows] == rows]
    workload = from_jobs(tally, heads, ids.gather(heads).to_list(), cpu=sizes["cpu_min"], **timing)
    if request is not None:
        workload = with_containers(cells, workload, rows, request)
    for quantity in ("cpu", "ram"):
        if quantity in columns:
            tally.note(
                f"rows with no {quantity}, taken as 0", np.isnan(sizes[f"{quantity}_min"][rows])
            )
    tally.note("rows that ask for part of a GPU, rounded up to a whole one", gpu[rows] % 1 > 0)
    if "submit" not in columns:
        tally.notes.append("there are no submit times, so all requests arrive at 0")
    if ignored := unread(header, columns).listed():
        tally.notes.append(f"columns that are not read: {ignored}")
    amounts_of = {name: whole(np.nan_to_num(values[rows])) for name, values in sizes.items()}
    return Reading(replace(workload, **amounts_of), tally)  # type: ignore[arg-type]
