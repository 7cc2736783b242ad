"""Reading the times and sizes of a plain table's jobs."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gpuacs.errors import InputError
from gpuacs.formats.workloads.local_times import Bounds, resolve_times
from gpuacs.formats.workloads.plain.columns import BY_FOLDED, Column
from gpuacs.text import times
from gpuacs.text.clocks import clock_of
from gpuacs.text.dates import holds_dates, is_local
from gpuacs.text.header import folded
from gpuacs.text.numbers import Floats, amounts, first_known
from gpuacs.text.table import COPIED, Table
from gpuacs.text.units import TIME, Dimension

ABSENT = Column("", None)


@dataclass(frozen=True)
class JobTable:
    """A table, and which of its columns gives each quantity, such as submit or cpu."""

    table: Table
    columns: dict[str, Column]

    def __getitem__(self, quantity: str) -> Column:
        return self.columns.get(quantity, ABSENT)

    def without_names(self) -> "JobTable":
        """Drop the columns of names, so that an id such as 1.2 does not decide the decimal mark."""
        titles = {key: folded(column.title) for key, column in self.columns.items()}
        numeric = {title for key, title in titles.items() if key not in ("id", "container", "pod")}
        return JobTable(self.table.without(*set(titles.values()) - numeric), self.columns)

    def range(self, quantity: str, dimension: Dimension) -> tuple[Floats, Floats]:
        """Read a resource's minimum and maximum. If only one is given, it stands for both."""
        ends = self[quantity], self[f"{quantity}_max"]
        low, high = (amounts(self.table, end.title, dimension, end.unit) for end in ends)
        self.table.refuse(high < low, ends[1].title, "is less than the minimum")
        return first_known(low, high), first_known(high, low)

    def instants(self, quantity: str) -> Bounds:
        """Read times as their earliest and latest UTC, which differ where the clocks went back."""
        title, unit = self[quantity]
        values = times.instants(self.table, title, unit)
        if unit is None and quantity != "deadline":
            advice = ", or for seconds end its name in _s"
            times.refuse_serial_days(self.table, title, values, advice)
        if not ((zone := self.table.style.timezone) and is_local(self.table, title)):
            return values, values
        clock = clock_of(zone, values)
        self.table.refuse(clock.skips(values), title, f"is a time that the clocks of {zone} skip")
        return clock.bounds(values)

    def other_time(self, *titles: str) -> tuple[str, Floats] | None:
        """Read the first of these columns that holds times on the clock of the submit times.

        Any other is only copied to the results, since it may mean something else.
        """
        copied = {folded(each.name.removeprefix(COPIED)): each for each in self.table.others}
        for title in map(folded, titles):
            if title not in copied:
                continue
            table = self.table.with_column(title, copied[title])
            unit = meaning.unit if (meaning := BY_FOLDED.get(title)) else self["submit"].unit
            with suppress(InputError):
                if holds_dates(table, title) == holds_dates(table, self["submit"].title):
                    column = {"other": Column(title, unit)}
                    return copied[title].name, JobTable(table, column).instants("other")[0]
        return None

    def timing(self) -> tuple[dict[str, Floats], Floats, int | None]:
        """Read each row's submit, runtime, walltime and deadline. Dates count from the first.

        Also returns each row's start, and that first date.
        """
        table, deadline = self.table, self.instants("deadline")[0]
        bounds = [self.instants(quantity) for quantity in ("submit", "start", "end")]
        submit_rank = np.arange(len(table), dtype=np.float64)
        submit, start, end, *_ = resolve_times(bounds, np.full(len(table), np.nan), submit_rank)
        walltime = times.durations(table, *self["walltime"])
        runtime = (
            times.durations(table, *self["runtime"]) if "runtime" in self.columns else walltime
        )
        if "end" in self.columns:
            runtime = end - start
            table.refuse(runtime < 0, self["end"].title, "is before the start")
            table.refuse(runtime > TIME.most, self["end"].title, "is too long after the start")
        is_dated = holds_dates(table, self["submit"].title)
        if is_dated != holds_dates(table, self["deadline"].title):
            cause = "is not on the clock of the submit times. Give both as dates, or neither."
            table.refuse(~np.isnan(deadline), self["deadline"].title, cause)
        first = np.fmin.reduce(submit, initial=np.inf) if is_dated else 0
        table.refuse(submit - first > TIME.most, self["submit"].title, "is too far from the first")
        timing = {
            "submit": submit - first if "submit" in self.columns else np.zeros(len(table)),
            "runtime": runtime,
            "walltime": np.where((walltime > 0) | (runtime == 0), walltime, np.nan),
            "deadline": np.where(deadline == 0, np.nan, np.maximum(deadline - first, 0)),
        }
        return timing, start - first, int(first) if is_dated and np.isfinite(first) else None
