"""Auditing a large run a part at a time, since its containers and links take gigabytes.

Most rules concern one request, and so hold for the run if they hold for every part of its requests.
Of each part, only what the rules across requests read is kept.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import Ints
from gpuacs.audit.attempts import WAS_PREEMPTED
from gpuacs.audit.files import Files, StoredFiles
from gpuacs.audit.schedule import StoredSchedule

Kept = dict[str, pl.DataFrame]

PARTS_AT_ONCE = 2
ROWS_AT_ONCE = 400_000
OF_REQUESTS = ("attempts", "containers", "links")
PLAIN_FEATURES = frozenset(("energy", "fill"))  # the checks of any other read whole tables
# What the checks across requests read of a schedule's attributes.
KEPT = {
    "containers": ("row", "server", "cpu", "ram_gb", "gpu"),
    "links": ("row", "bandwidth_mbps"),
    "hops": ("link", "cable"),
}
NUMBERS = ("row", "link")


def first_rows(stored: StoredFiles, names: pl.Series) -> dict[str, Ints] | None:
    """Return where each request's rows begin in each table, and where the last end.

    It is None unless each row's request is listed once, and the rows are in the requests' order.
    """
    if names.has_nulls() or names.n_unique() < len(names):
        return None
    found = {}
    for table in OF_REQUESTS:
        # Not within the query: Polars' streaming `rle` panics on a column of several chunks.
        lengths, owners = stored.table(table, columns="request").to_series().rle().struct.unnest()
        has_rows = (
            names.is_in(owners.implode()) if len(owners) < len(names) else names.is_not_null()
        )
        if not names.filter(has_rows).equals(owners):
            return None
        rows = np.zeros(len(names) + 1, np.int64)
        rows[1:][has_rows.to_numpy()] = lengths
        found[table] = rows.cumsum()
    return found


def parts_of(stored: StoredFiles, shared: Files) -> list[Callable[[], Files]] | None:
    """Return a reader for each run of consecutive requests, or None if the order forbids that.

    `shared` has all the tables but those of `OF_REQUESTS`.
    """
    requests = shared.tables["requests"]
    if not (first := first_rows(stored, requests["request"])):
        return None
    before = np.sum(list(first.values()), axis=0)
    cuts = np.searchsorted(before, np.arange(ROWS_AT_ONCE, before[-1], ROWS_AT_ONCE))
    bounds = np.unique([0, *cuts, len(requests)])
    ends = {table: rows[bounds].tolist() for table, rows in first.items()}

    def part(number: int, begin: int, end: int) -> Files:
        own = {name: stored.table(name, slice(*ends[name][number : number + 2])) for name in ends}
        return Files(shared.summary, shared.tables | own | {"requests": requests[begin:end]})

    return [partial(part, n, *each) for n, each in enumerate(pairwise(bounds.tolist()))]


def narrowed(frame: pl.DataFrame) -> pl.DataFrame:
    """Give each column but the numbers of rows and links the narrowest type that holds it."""
    return frame.with_columns(each.shrink_dtype() for each in frame.drop(NUMBERS, strict=False))


def kept_of(part: StoredSchedule) -> Kept:
    """Return all that the checks across requests read of a part."""
    kept = {name: narrowed(getattr(part, name).select(columns)) for name, columns in KEPT.items()}
    attempts = part.files.tables["attempts"].filter(WAS_PREEMPTED)
    return kept | {"totals": part.totals, "attempts": attempts}


class Remains:
    """What is kept of the parts, with their requests and links numbered as in the whole run."""

    def __init__(self) -> None:
        self.kept: dict[str, list[pl.DataFrame]] = {}
        self.before = dict.fromkeys(NUMBERS, 0)

    def add(self, kept: Kept) -> None:
        for name, frame in kept.items():
            moved = (col(number) + self.before[number] for number in NUMBERS if number in frame)
            self.kept.setdefault(name, []).append(frame.with_columns(moved))
        self.before["row"] += kept["totals"].height
        self.before["link"] += kept["links"].height

    def take(self, name: str) -> pl.DataFrame:
        """Join what is kept of a table, and let go of it."""
        return pl.concat(self.kept.pop(name), how="vertical_relaxed")
