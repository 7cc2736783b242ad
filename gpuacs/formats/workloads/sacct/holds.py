"""What kept a log's jobs from starting: earlier attempts, dependencies and the log's beginning.

Each function takes a row for each job, with times in microseconds on one clock.
"""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import polars as pl

from gpuacs.formats.workloads.sacct.records import CUT_SHORT
from gpuacs.text.tally import RowTally
from gpuacs.text.times import MINUTE
from gpuacs.workload.dependencies import (
    SINGLETON,
    Condition,
    Dependency,
    as_column,
    parse,
    without_singletons,
)

FEWEST_LATER_JOBS = 20  # that can show what is usual in a log
UNLIKELY = 0.01
SPARSE = 0.25  # of the share of all ids that the rest of the log lists


def with_attempts(jobs: pl.DataFrame) -> pl.DataFrame:
    """Mark the records that are a later attempt at the job of the record before, as `is_retry`.

    Such an attempt is submitted when the one before ended, so that its wait begins only then.
    """
    if not jobs["id"].is_duplicated().any():
        return jobs.with_columns(is_retry=False)

    def before(value: pl.Expr) -> pl.Expr:
        return value.shift().over("cluster", "id", order_by=("submit", "recorded_start"))

    end = before(pl.coalesce("end", pl.col("submit") + pl.col("runtime")))
    was_cut = before(pl.col("state").str.contains(CUT_SHORT)).fill_null(False)
    is_retry = (
        (was_cut | (pl.col("submit") <= end + MINUTE))
        & (pl.col("recorded_start") >= end - MINUTE).fill_null(True)
        & pl.col("user").eq_missing(before(pl.col("user")))
        & end.is_not_null()
    )
    resubmit = pl.min_horizontal(pl.max_horizontal("submit", end), "recorded_start")
    return jobs.with_columns(
        is_retry=is_retry, submit=pl.when(is_retry).then(resubmit).otherwise("submit")
    )


def names_by_id(jobs: pl.DataFrame, ids: set[str]) -> dict[tuple[str, str], list[tuple[int, str]]]:
    """Return the row and name of each request or array that one of these ids may stand for."""
    found = defaultdict(list)
    firsts = jobs.with_row_index().filter(~pl.col("is_retry"))
    is_own = pl.col("raw_id").ne_missing(pl.col("array_id"))  # one task has its array's id
    for rows, key, name in (
        (firsts, "id", "name"),
        (firsts.filter(is_own), "raw_id", "name"),
        (firsts.filter(pl.col("array").is_first_distinct()), "array_id", "array"),
    ):
        wanted = rows.filter(pl.col(key).is_in(ids)).select("index", "cluster", key, name)
        for row, cluster, job, called in wanted.iter_rows():
            found[cluster, job].append((row, called))
    return found


def with_dependencies(jobs: pl.DataFrame, tally: RowTally) -> pl.DataFrame:
    """Rewrite dependencies from ids to names. One that is wholly known replaces Eligible.

    So does the throttle of an array, since Eligible only records how those played out.
    """
    given: dict[int, Dependency] = {}
    texts = jobs.with_row_index().filter(~pl.col("is_retry")).select("index", "dependency")
    for row, text in texts.drop_nulls().iter_rows():
        with suppress(ValueError):  # it keeps its Eligible
            given[row] = parse(text.replace("_*", ""))
    names = names_by_id(jobs, {c.name for each in given.values() for c in each.conditions})
    is_known, clusters = np.zeros(len(jobs), bool), jobs["cluster"].to_list()
    for row, (conditions, needs_one) in given.items():
        found: list[Condition] = []
        for each in conditions:
            earlier = [other for other in names[clusters[row], each.name] if other[0] < row]
            if earlier or each.kind == SINGLETON:
                found.append(each._replace(name=max(earlier, default=(0, ""))[1]))
        is_known[row] = len(found) == len(conditions)
        given[row] = Dependency(found if is_known[row] or not needs_one else [], needs_one)
    groups = jobs.select("cluster", "user", pl.coalesce("job_name", "id"))
    dependency = as_column(without_singletons(given, jobs["name"], groups), len(jobs))
    is_unknown = jobs["dependency"].is_not_null() & ~jobs["is_retry"] & ~pl.Series(is_known)
    tally.note(
        "jobs that depend on one that is not in the log, and keep their Eligible",
        is_unknown.to_numpy(),
    )
    is_modelled = dependency.is_not_null() | jobs["array_limit"].is_not_null()
    keeps = ~is_modelled | is_unknown | jobs["is_retry"] | jobs["is_deferred"].fill_null(False)
    return jobs.with_columns(dependency, eligible=pl.when(keeps).then("eligible"))


def beginning_of(jobs: pl.DataFrame) -> int | None:
    """Return when an export begins, if it has only the survivors among the jobs before that.

    It begins by the first end. Two signs must agree: the jobs before that lasted too long for a
    fair sample of the log's, and most of the ids between theirs are missing.
    """
    if (begins := jobs.select(pl.col("end").min()).item()) is None:
        return None
    jobs = jobs.with_columns(number=pl.col("id").str.extract("^([0-9]{1,10})").cast(pl.Int64))
    jobs = jobs.drop_nulls(["number", "end"])
    early, later = (
        jobs.filter(each(pl.col("submit"), begins)) for each in (pl.Expr.lt, pl.Expr.ge)
    )
    if early.is_empty() or len(later) < FEWEST_LATER_JOBS:
        return None
    stays = np.sort((later["end"] - later["submit"]).to_numpy())
    longer = len(stays) - np.searchsorted(stays, begins - early["submit"].unique().to_numpy())
    is_unlikely = np.log((longer + 1) / (len(stays) + 1)).sum() < np.log(
        max(UNLIKELY, 1.5 / len(stays))
    )
    oldest, (middle, newest) = early["number"][0], later["number"].gather([0, -1])
    listed_early, listed_later = (
        len(early) / max(middle - oldest, 1),
        len(later) / max(newest - middle, 1),
    )
    return int(begins) if is_unlikely and listed_early < SPARSE * min(listed_later, 1) else None


def with_beginning(jobs: pl.DataFrame, tally: RowTally) -> pl.DataFrame:
    """Hold the jobs from before the export's beginning, when the machine only seems empty."""
    not_before = pl.lit(None, pl.Int64)
    signs = jobs.select("cluster", "id", "submit", "end")
    for (cluster,), own in signs.partition_by("cluster", as_dict=True).items():
        if (begins := beginning_of(own)) is not None:
            is_early = pl.col("cluster").eq_missing(pl.lit(cluster, pl.String)) & (
                pl.col("submit") < begins
            )
            held = pl.min_horizontal("recorded_start", pl.lit(begins))
            not_before = pl.when(is_early).then(held).otherwise(not_before)
    jobs = jobs.with_columns(not_before=not_before)
    what = "jobs from before the export's beginning, held until then or until their recorded start"
    tally.note(what, jobs["not_before"].count())
    return jobs
