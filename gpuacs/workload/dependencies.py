"""Slurm's syntax for dependencies, and resolving it to the requests that each request waits for.

A dependency stays text, which names requests and arrays, until the workload has been shaped.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np
import polars as pl

from gpuacs.engine.codes import After
from gpuacs.errors import quoted, suggestion
from gpuacs.text.times import MINUTE
from gpuacs.workload.arrays import Dependencies

KINDS = ("after", "afterany", "afterok", "afternotok", "aftercorr", "afterburstbuffer")
SINGLETON = "singleton"
SUCCEEDED = r"(?i)^(COMPLETED?|CD|SUCCEEDED|SUCCESS|FINISHED|DONE|PASS|OK)$"
MARK = "\x1f"
MAX_WAITS = 10_000_000  # pairs of a request and one that it waits for


class Condition(NamedTuple):
    kind: str
    name: str = ""  # of a request or an array
    minutes: int = 0

    def __str__(self) -> str:
        text = f"{self.kind}:{self.name}" if self.name else self.kind
        return f"{text}+{self.minutes}" if self.minutes else text


class Dependency(NamedTuple):
    conditions: list[Condition]
    needs_one: bool = False

    def __str__(self) -> str:
        return ("?" if self.needs_one else ",").join(map(str, self.conditions))


def conditions_in(part: str) -> Iterator[Condition]:
    kind, *names = (each.strip() for each in part.split(":"))
    if not kind or not all(names) or (not names and kind.lower() in KINDS):
        raise ValueError("is not a dependency such as afterok:7:8")
    if not names:
        yield Condition(SINGLETON) if kind.lower() == SINGLETON else Condition("afterany", kind)
    elif (kind := kind.lower()) not in KINDS:
        raise ValueError(f"has the unknown kind {quoted(kind)}. {suggestion(kind, KINDS)}")
    for name in names:
        timed = re.fullmatch(r"(.+)\+([0-9]{1,9})", name) if kind == "after" else None
        yield Condition(kind, timed[1], int(timed[2])) if timed else Condition(kind, name)


def parse(text: str) -> Dependency:
    """Parse a dependency such as afterok:7:8,after:9+30, or raise a ValueError with the cause."""
    if "," in text and "?" in text:
        raise ValueError("mixes , (all of them) with ? (any of them)")
    conditions = [each for part in re.split("[,?]", text) for each in conditions_in(part)]
    return Dependency(conditions, "?" in text)


def as_column(dependencies: dict[int, Dependency], rows: int) -> pl.Series:
    """Write some rows' dependencies as a column of text."""
    texts: list[str | None] = [None] * rows
    for row, each in dependencies.items():
        texts[row] = str(each) or None
    return pl.Series("dependency", texts, pl.String)


def without_singletons(
    dependencies: dict[int, Dependency], names: pl.Series, groups: pl.DataFrame
) -> dict[int, Dependency]:
    """Replace `singleton` by the earlier requests of the same group: a user and a job's name."""
    alone = Condition(SINGLETON)
    if not any(alone in each.conditions for each in dependencies.values()):
        return dependencies
    earlier: dict[object, list[str]] = defaultdict(list)
    replaced = dict(dependencies)
    for row, (name, group) in enumerate(zip(names, groups.iter_rows(), strict=True)):
        if (own := dependencies.get(row)) and alone in own.conditions:
            others = [each for each in own.conditions if each != alone]
            if own.needs_one and others:  # the latest stands for them all
                ends = [Condition("afterany", each) for each in earlier[group][-1:]]
                replaced[row] = Dependency(others + ends if ends else [], True)
            else:
                ends = [Condition("afterany", each) for each in earlier.pop(group, ())]
                replaced[row] = Dependency(others + ends)
        earlier[group].append(name)
    return replaced


def renamed(requests: pl.DataFrame, suffix: pl.Series) -> dict[str, pl.Series]:
    """Add a suffix to each request's name, and to the names by which it refers to others."""
    columns = {n: requests[n] + suffix for n in ("name", "array", "continues") if n in requests}
    if "dependency" in requests:
        marked = {}
        for text in requests["dependency"].drop_nulls().unique():
            conditions, needs_one = parse(text)
            named = [each._replace(name=each.name + MARK) for each in conditions]
            marked[text] = str(Dependency(named, needs_one))
        parts = pl.col("dependency").replace(marked).str.split(MARK)
        columns["dependency"] = requests.select(parts.list.join(pl.lit(suffix))).to_series()
    return columns


class Wait(NamedTuple):
    other: int
    after: After
    delay: int = 0


class Jobs:
    """The requests of a workload as jobs, each of which may have several attempts or pieces."""

    def __init__(self, requests: pl.DataFrame) -> None:
        def column(name: str) -> pl.Series:
            return requests.get_column(
                name, default=pl.Series([None] * len(requests), dtype=pl.String)
            )

        self.names: list[str] = requests["name"].to_list()
        self.row_of = {name: row for row, name in enumerate(self.names)}
        self.previous = {
            row: self.row_of[name]
            for row, name in enumerate(column("continues").to_list())
            if name in self.row_of
        }
        self.following = {earlier: row for row, earlier in self.previous.items()}
        self.array_of: list[str | None] = column("array").to_list()
        self.tasks: dict[str, list[int]] = defaultdict(list)
        self.index_of: dict[int, str] = {}
        for row, array in enumerate(self.array_of):
            if array is not None and row not in self.previous:
                index = re.search("_([0-9]+)(#[0-9]+)*$", self.names[row])
                self.index_of[row] = index[1] if index else str(len(self.tasks[array]))
                self.tasks[array].append(row)
        self.task_at = {(self.array_of[row], index): row for row, index in self.index_of.items()}
        self.is_killed = (requests["runtime"] > requests["walltime"]).to_list()
        self.succeeded: list[bool | None] = column("state").str.contains(SUCCEEDED).to_list()
        self.has_run = column("recorded_start").is_not_null().to_list()

    def last(self, row: int) -> int:
        """Return the last attempt or piece of a job."""
        for _ in self.following:  # a cycle is reported later
            if row not in self.following:
                break
            row = self.following[row]
        return row

    def has_failed(self, row: int) -> bool:
        recorded = self.succeeded[row]
        return bool(self.is_killed[row]) if recorded is None else not recorded

    def waits(self, row: int, condition: Condition) -> list[Wait] | None:
        """Return all that a condition waits for, or None if it can never hold."""
        kind, name, minutes = condition
        others = self.tasks.get(name) or ([self.row_of[name]] if name in self.row_of else [])
        if kind == "aftercorr" and name in self.tasks and row in self.index_of:
            task = self.task_at.get((name, self.index_of[row]))
            others = [] if task is None else [task]
        if kind == "after":
            return [Wait(other, After.START, minutes * MINUTE) for other in others]
        others = [self.last(other) for other in others]
        needs_success, has_failed = (
            kind in ("afterok", "aftercorr"),
            any(map(self.has_failed, others)),
        )
        if has_failed if needs_success else (kind == "afternotok" and others and not has_failed):
            return None
        return [  # a job may be recorded as completed though it passed its limit a little
            Wait(other, After.SUCCESS if needs_success and not self.is_killed[other] else After.END)
            for other in others
        ]

    def resolved(self, row: int, dependency: Dependency) -> list[Wait] | None:
        """Return what a request waits for, or None if it is never released."""
        found = [self.waits(row, each) for each in dependency.conditions]
        possible = [each for each in found if each is not None]
        if not possible if dependency.needs_one else len(possible) < len(found):
            if not self.has_run[row]:
                return None
            # It ran all the same, so somebody released it.
            ended = [each._replace(kind="afterany") for each in dependency.conditions]
            return self.resolved(row, dependency._replace(conditions=ended))
        if dependency.needs_one:  # an array's last task stands for the array
            return [each[-1] for each in possible] if all(possible) else []
        return [wait for each in possible for wait in each]


def check_no_cycle(waits: dict[int, list[Wait]], names: list[str]) -> None:
    if any(wait.other >= row for row, each in waits.items() for wait in each):
        try:
            TopologicalSorter({r: [w.other for w in each] for r, each in waits.items()}).prepare()
        except CycleError as error:
            cycle = [quoted(names[row]) for row in reversed(error.args[1])]
            shown = cycle if len(cycle) <= 6 else [*cycle[:4], "...", cycle[-1]]
            chain = ", which waits for ".join(shown[1:])
            raise ValueError(f"has a cycle of dependencies: {shown[0]} waits for {chain}") from None


def dependencies_of(requests: pl.DataFrame) -> Dependencies | None:
    """Resolve `dependency` and `continues`. A name that is not in the workload counts as met.

    Raises:
        ValueError: If the requests wait for each other in a cycle, or for too many.
    """
    if "dependency" not in requests and "continues" not in requests:
        return None
    jobs, total = Jobs(requests), 0
    needs_one, is_impossible = np.zeros((2, len(requests)), bool)
    waits = {row: [Wait(earlier, After.END)] for row, earlier in jobs.previous.items()}
    for row, text in enumerate(requests.get_column("dependency", default=())):
        if text is None or row in waits:
            continue
        found = jobs.resolved(row, dependency := parse(text))
        waits[row], is_impossible[row] = found or [], found is None
        needs_one[row] = dependency.needs_one and bool(found)
        if (total := total + len(waits[row])) > MAX_WAITS:
            raise ValueError(
                f"has more than {MAX_WAITS:,} pairs of requests that wait for each other"
            )
    check_no_cycle(waits, jobs.names)
    rows = [(row, *wait) for row in sorted(waits) for wait in waits[row]]
    if not rows and not is_impossible.any():
        return None
    request, other, after, delay = np.array(rows, np.int64).reshape(-1, 4).T.copy()
    ends = request.astype(np.int32), other.astype(np.int32)
    return Dependencies(*ends, after.astype(np.int8), delay, needs_one, is_impossible)
