"""The waits that a log records, beside those that its replay gives."""

from dataclasses import dataclass

import polars as pl

from pipeline.report.formatting import duration, in_a_row
from pipeline.report.groups import KINDS, LEAST_SECONDS, jobs_of, kinds_of, waits_table
from pipeline.report.page import ReportTable

FAR = 0.25  # of the recorded wait
FAR_IN_A_PART = 2  # times, for a tail or a group, since those are noisier than the mean
LEAST_JOBS = 0.05  # the share that a group needs, to be named for its own mismatch
MOST_REJECTED = 0.01  # of the jobs or of the work
COLUMNS = {
    "recorded_mean_delay": "Recorded mean",
    "mean_delay": "Simulated mean",
    "recorded_p95_delay": "Recorded 95th percentile",
    "p95_delay": "Simulated 95th percentile",
}
EXCESS = (pl.col("mean_delay") - pl.col("recorded_mean_delay")) * pl.col("accepted")
ADVICE = (
    "The site may have had other rules, limits or outages, so do not take these waits as a "
    "forecast of the site's."
)


@dataclass(frozen=True)
class Finding:
    """What a replay's waits say beside the log's. A mismatch is told before all else."""

    text: str
    is_mismatch: bool = False


@dataclass(frozen=True)
class Rejections:
    """The jobs that a log ran and its replay rejected. Neither side's waits include them."""

    count: float = 0
    jobs: float = 0  # in all
    work: float = 0  # their share of it
    reasons: str = ""

    @property
    def are_many(self) -> bool:
        return self.count > 0 and max(self.count / self.jobs, self.work) > MOST_REJECTED

    def __str__(self) -> str:
        why = f" ({self.reasons})" * bool(self.reasons)
        return f"it rejects {self.count:,.0f} of the log's {self.jobs:,.0f} jobs{why}"


def is_far(simulated: float, recorded: float) -> bool:
    return abs(simulated - recorded) > max(LEAST_SECONDS, FAR * recorded)


def is_part_far(simulated: float, recorded: float) -> bool:
    low, high = sorted((simulated, recorded))
    return high - low > LEAST_SECONDS and high > FAR_IN_A_PART * low


def against(simulated: float, recorded: float) -> str:
    return f"{duration(simulated)} against {duration(recorded)}"


def comparable(groups: pl.DataFrame) -> list[pl.DataFrame]:
    """Return the groups of each kind but users, with how much longer their jobs wait in all."""
    known = groups.drop_nulls(["mean_delay", "recorded_mean_delay"]).with_columns(excess=EXCESS)
    return [rows for by, rows in kinds_of(known) if by != "user"]


def where(groups: pl.DataFrame, is_longer: bool) -> str:
    """Name the partition, the size and the week that add most to a gap in the mean wait."""
    places = []
    for rows in comparable(groups):
        row = rows.sort("excess", descending=is_longer, maintain_order=True).row(0, named=True)
        places.append(f"{jobs_of(row)} ({against(row['mean_delay'], row['recorded_mean_delay'])})")
    return f" The gap comes most from {in_a_row(places)}." if places else ""


def far_parts(groups: pl.DataFrame) -> list[str]:
    """Describe the large partition or size that is furthest from its record, if any is far."""
    found = []
    for rows in comparable(groups.remove(by="week")):  # a busy spell easily shifts by a week
        large = rows.filter(pl.col("requests") >= LEAST_JOBS * pl.col("requests").sum())
        for row in large.sort(pl.col("excess").abs(), descending=True).iter_rows(named=True):
            if is_part_far(*(waits := (row["mean_delay"], row["recorded_mean_delay"]))):
                found.append(f"{jobs_of(row)} ({against(*waits)})")
                break
    return found


def finding(
    subject: str,
    means: tuple[float, float] | None,
    groups: pl.DataFrame,
    changes: list[str],
    rejections: Rejections,
    tails: tuple[float, float] | None = None,
) -> Finding:
    """Say whether a replay reproduces its log's waits, and if not, where it fails to.

    Args:
        subject: What was simulated, as a sentence would begin with it.
        means: The mean wait, simulated and recorded, unless every job was rejected.
        groups: Its waits by group.
        changes: How it alters the log's load or machine, which makes it a what-if.
        rejections: The jobs of the log that it did not run.
        tails: The 95th percentile of the wait, simulated and recorded.
    """
    simulated, recorded = means or (0, 0)
    both = f"the mean wait is {duration(simulated)}, and the log records {duration(recorded)}"
    if rejections.count:
        both = f"{rejections}. For the rest, {both}" if means else str(rejections)
    if changes:
        advice = "To see what the change itself does, compare it with a replay that has no change."
        text = f"{subject} is a what-if, with {in_a_row(changes)}: {both}. {advice}"
        return Finding(text, is_mismatch=rejections.are_many)
    if rejections.are_many:
        return Finding(f"{subject} does not reproduce the log: {both}.", is_mismatch=True)
    if is_far(simulated, recorded):
        places = where(groups, simulated > recorded)
        text = f"{subject} does not reproduce the recorded waits: {both}.{places} {ADVICE}"
        return Finding(text, is_mismatch=True)
    parts = far_parts(groups)
    if tails and is_part_far(*tails):
        parts.insert(0, f"the 95th percentile ({against(*tails)})")
    if parts:
        text = f"{subject} reproduces the recorded waits only on average: {both}."
        return Finding(f"{text} It is far off for {in_a_row(parts)}.", is_mismatch=True)
    return Finding(f"{subject} comes close to the recorded waits: {both}.")


def tables(groups: pl.DataFrame, most: int | None = None) -> list[ReportTable]:
    """Make a table for each kind of group but users, of the `most` whose waits differ most."""
    found = []
    for by, rows in kinds_of(groups.remove(by="user")):
        title = f"Waits by {KINDS[by]}"
        if most and len(rows) > most:
            title += f": the {most} of {len(rows):,} that differ most"
            rows = rows.filter(EXCESS.abs().rank("ordinal", descending=True) <= most)
        found.append(waits_table(by, rows, COLUMNS, title))
    return found
