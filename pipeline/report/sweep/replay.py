"""Whether a sweep's baseline reproduces the waits that its log records."""

from dataclasses import dataclass

import polars as pl

from pipeline.report import recorded
from pipeline.report.page import ReportSection
from pipeline.report.settings import changes_to_log, workload_name
from pipeline.report.sweep.ranking import Comparison, RankingEntry

RECORDED = "recorded_mean_delay"
MOST_LOGS = 3
MOST_TRIED = 50  # configurations, in the search for one that changes nothing


@dataclass(frozen=True)
class Replay:
    """The configuration that is set beside a log's record, with its waits by group."""

    entry: RankingEntry
    finding: recorded.Finding
    groups: pl.DataFrame


def candidates(comparison: Comparison) -> dict[str, list[RankingEntry]]:
    """Return the configurations that replay each log, the baselines first."""
    baselines = {group.baseline for group in comparison.groups}
    by_log: dict[str, list[RankingEntry]] = {}
    for entry in sorted(comparison.entries, key=lambda entry: entry not in baselines):
        if entry.mean(RECORDED) is not None and entry.mean("mean_delay") is not None:
            log = workload_name(comparison.sweep.settings.get(entry.name, {}))
            by_log.setdefault(log, []).append(entry)
    return by_log


def replays(comparison: Comparison) -> list[Replay]:
    """Judge each log by its baseline: that of a condition that is no what-if, if there is one."""
    sweep, found, by_log = comparison.sweep, [], candidates(comparison)
    baselines = {group.baseline for group in comparison.groups}

    def changes(entry: RankingEntry) -> list[str]:
        return changes_to_log(sweep.settings.get(entry.name, {}))

    for log, entries in [*by_log.items()][:MOST_LOGS]:
        entry = next((each for each in entries[:MOST_TRIED] if not changes(each)), entries[0])
        subject = f"The baseline, “{entry.name}”," if entry in baselines else f"“{entry.name}”"
        subject = f"{log}: {subject}" if len(by_log) > 1 else subject
        means = entry.row["mean_delay_mean"], entry.row[f"{RECORDED}_mean"]
        groups = sweep.groups.filter(configuration=entry.name)
        found.append(
            Replay(entry, recorded.finding(subject, means, groups, changes(entry)), groups)
        )
    return found


def section(replay: Replay) -> ReportSection:
    text = f"The log's own waits, beside those of “{replay.entry.name}”."
    return ReportSection("Recorded and simulated waits", text, recorded.tables(replay.groups))
