"""Grouping a plain table's rows into requests and pods, with their labels and other columns."""

from typing import Any

import numpy as np
import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.errors import InputError
from gpuacs.formats.workloads.plain.extras import as_amounts
from gpuacs.formats.workloads.plain.job_table import JobTable
from gpuacs.text.header import folded
from gpuacs.text.numbers import COUNT, Floats, parse_numbers
from gpuacs.text.table import COPIED, Table, mask
from gpuacs.text.units import TRUTHS
from gpuacs.workload.assembly import nullable
from gpuacs.workload.schema import COMPONENTS, DETAILS, LABELS, PLACES, RESOURCE, UNSEEN

NamedColumns = dict[str, pl.Series]

TYPES = {**LABELS, **DETAILS, **PLACES}
OF_ROWS = {*COMPONENTS, *PLACES} - {"partition"}  # an empty cell does not take another row's value
OTHER_NAMES = {
    "constraint": "constraints",
    "nodes": "nnodes num_nodes node_num",
    "partition": "vc",
    "account": "tenant",
    "state": "final_status",
    "gpu_model": "gpu_type gpu_spec chip_type",
    "max_per_server": "max_instance_per_node",
}
DECLARED = {folded(name): name for name in TYPES if name not in UNSEEN}
DECLARED |= {folded(other): name for name, each in OTHER_NAMES.items() for other in each.split()}


def first_rows(*keys: pl.Series) -> Int64s:
    """Return, for each row, the first row that has the same keys."""
    frame = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    first = frame.with_row_index().select(pl.col("index").min().over(frame.columns))
    return first.to_series().to_numpy().astype(np.int64)


def per_request(jobs: JobTable, quantity: str, values: Floats, request: Int64s) -> Floats:
    """Give each row its request's time, which may stand in any of its rows but must agree."""
    least = np.full(len(values), np.nan)
    np.fmin.at(least, request, values)
    stated_in = next(q for q in (quantity, "end", "walltime", "id") if q in jobs.columns)
    cause = "differs from another row of the same request"
    jobs.table.refuse(values > least[request], jobs[stated_in].title, cause)
    return least[request]


def container_columns(jobs: JobTable, rows: Int64s, request: Int64s) -> dict[str, Any]:
    """Return the request, pod and names of each container. `rows` are theirs, in order."""
    table, owner = jobs.table, pl.Series(request)
    pods = table.text(jobs["pod"].title)
    names = table.text(jobs["container"].title)
    place = owner.to_frame().select(pl.int_range(pl.len()).over(pl.first())).to_series()
    names = names.fill_null("c" + place.cast(pl.String))
    named_by = jobs.columns.get("container", jobs["id"]).title
    is_again = first_rows(owner, names) != np.arange(len(table))
    table.refuse(is_again, named_by, "names an earlier container of its request too")
    own_pod = first_rows(owner, pods.fill_null(names))
    cause = "is in a pod that has the name of a container with no pod, or is that container"
    is_named = mask(pods.is_not_null())
    table.refuse(is_named != is_named[own_pod], named_by, cause)
    opens_pod = own_pod[rows] == rows
    number = np.zeros(len(table), np.int32)
    number[rows[opens_pod]] = np.arange(opens_pod.sum())
    return {
        "request": np.cumsum(request[rows] == rows) - 1,
        "pod": number[own_pod[rows]] - number[request[rows]],
        "name": names.gather(rows),
        "pod_name": pods.fill_null(names).gather(rows),
    }


def check_one_server(table: Table, server: pl.Series, rows: Int64s, pods: pl.DataFrame) -> None:
    """Refuse a pod whose containers are fixed to different servers. `pods` has a row for `rows`."""
    first = pl.col("server").drop_nulls().first().over("request", "pod")
    differs = pods.with_columns(server=server.gather(rows)).select(pl.col("server") != first)
    if len(faulty := rows[mask(differs.to_series())]):
        cause = "differs from that of an earlier container of its pod"
        raise table.with_column("server", server).error(int(faulty[0]), "server", cause)


def request_names(jobs: JobTable) -> tuple[pl.Series, Int64s | None]:
    """Return each row's request by name and, if rows are containers, by its first row."""
    table, title = jobs.table, jobs["id"].title
    if not title:
        return pl.int_range(len(table), eager=True).cast(pl.String), None
    if jobs.columns.keys() & {"container", "pod"}:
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


def whole_numbers(table: Table, column: pl.Series) -> pl.Series | None:
    """Read whole numbers, which may be saved as 1,500 or 2.0. Return None if any cell is not."""
    if column.dtype.is_integer():
        return column
    name = column.name.removeprefix(COPIED)
    table = table.with_column(name, column.cast(pl.String))
    cells = table.values(name)
    if (exact := cells.cast(pl.Int64, strict=False)).null_count() == cells.null_count():
        return exact
    try:
        numbers, _ = parse_numbers(table, name, COUNT)
    except InputError:
        return None
    is_whole = np.isnan(numbers) | ((np.rint(numbers) == numbers) & (abs(numbers) < 2**53))
    return nullable(numbers) if is_whole.all() else None


def as_label(table: Table, column: pl.Series, name: str) -> pl.Series | None:
    """Return the column with that label's type, or None if a value would be lost or changed."""
    kind, is_text = TYPES[name], column.dtype in (pl.String, pl.Categorical, pl.Enum)
    if not (is_text or column.dtype.is_numeric() or column.dtype == pl.Boolean):
        return None
    if kind == pl.String:
        return column.cast(kind) if is_text or column.dtype.is_integer() else None
    if kind == pl.Boolean:
        words = column.cast(pl.String).str.to_lowercase()
        typed = words.replace_strict(TRUTHS, default=None, return_dtype=kind)
        return typed if typed.null_count() == words.null_count() else None
    if (numbers := whole_numbers(table, column)) is None:
        return None
    if kind == pl.Int32:  # a count, of which logs write 0 or -1 for none
        numbers = numbers.set((numbers < 1).fill_null(False), None)
    typed = numbers.cast(kind, strict=False)
    return typed if typed.null_count() == numbers.null_count() else None


def split_other_columns(table: Table, request: Int64s | None) -> tuple[NamedColumns, NamedColumns]:
    """Return the columns of the requests, and those that differ between a request's rows.

    `request` has each row's first of the same request. A label may stand in any of those rows.
    """
    of_requests: NamedColumns = {}
    of_containers: NamedColumns = {}
    titles = {folded(each.name.removeprefix(COPIED)) for each in table.others}
    for column in table.others:
        title = folded(column.name.removeprefix(COPIED))
        if (label := as_amounts(table, column)) is not None:
            name = label.name
        else:
            name = DECLARED.get(title, "")
            is_best = (
                title == folded(name) or folded(name) not in titles
            )  # its own name comes first
            label = as_label(table, column, name) if name and is_best else None
        if label is None or name in of_requests | of_containers:
            name, label = column.name, column
        elif name in PLACES or name.startswith(RESOURCE):
            of_containers[name] = label
            continue
        elif request is not None and name not in OF_ROWS:
            rows, stated = pl.DataFrame({"label": label, "request": request}), pl.col("label")
            label = rows.select(stated.fill_null(stated.max().over("request"))).to_series()
        if request is None or label.eq_missing(label.gather(request)).all():
            of_requests[name] = label
        elif name in COMPONENTS:
            of_containers[name] = label
        else:
            of_containers[column.name] = column
    return of_requests, of_containers
