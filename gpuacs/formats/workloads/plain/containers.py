"""Which rows of a plain table are one request, and which of those one pod."""

from typing import Any

import numpy as np
import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.formats.workloads.plain.cells import Cells
from gpuacs.text.numbers import Floats
from gpuacs.text.table import mask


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


def members(cells: Cells, rows: Int64s, request: Int64s) -> dict[str, Any]:
    """Return the request, pod and names of each container. `rows` are theirs, in order."""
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
    return {
        "request": np.cumsum(request[rows] == rows) - 1,
        "pod": number[own_pod[rows]] - number[request[rows]],
        "name": names.gather(rows),
        "pod_name": pods.fill_null(names).gather(rows),
    }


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
