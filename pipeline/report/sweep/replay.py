"""Whether a sweep's baseline reproduces the waits that its log records."""

from dataclasses import dataclass

import polars as pl

from pipeline.report import recorded
from pipeline.report.page import ReportSection
from pipeline.report.settings import changes_to_log, workload_name
from pipeline.report.settings import section as settings_section
from pipeline.report.sweep.ranking import Comparison, RankingEntry

RECORDED = "recorded_mean_delay"
DEFAULT_SCHEDULERS = (("easy", "fcfs"), ("slurm", "multifactor"))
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
    """Judge each log by the configuration that is most likely to stand for its site.

    That is one that is no what-if, if there is any. Of those it is the baseline that the study
    names, or else one with a log's default scheduler, or else the closest to the record.
    """
    sweep, found, by_log = comparison.sweep, [], candidates(comparison)
    baselines = {group.baseline for group in comparison.groups}

    def changes(entry: RankingEntry) -> list[str]:
        return changes_to_log(sweep.settings.get(entry.name, {}))

    def unlikeliness(entry: RankingEntry) -> tuple[bool, bool, float]:
        is_named = bool(sweep.manifest.question.baseline) and entry in baselines
        scheduler = settings_section(sweep.settings.get(entry.name, {}), "scheduler")
        is_default = (scheduler.get("dispatch"), scheduler.get("queue")) in DEFAULT_SCHEDULERS
        gap = abs(entry.row["mean_delay_mean"] - entry.row[f"{RECORDED}_mean"])
        return not is_named, not is_default, 0 if is_named or is_default else gap

    for log, entries in [*by_log.items()][:MOST_LOGS]:
        entries.sort(key=unlikeliness)
        entry = next((each for each in entries[:MOST_TRIED] if not changes(each)), entries[0])
        subject = f"The baseline, “{entry.name}”," if entry in baselines else f"“{entry.name}”"
        subject = f"{log}: {subject}" if len(by_log) > 1 else subject
        means = entry.row["mean_delay_mean"], entry.row[f"{RECORDED}_mean"]
        groups = sweep.groups.filter(configuration=entry.name)
        counts = entry.row["rejected_mean"], entry.row["requests_mean"]
        rejections = recorded.Rejections(*counts, 1 - (entry.mean("work_ratio") or 1))
        finding = recorded.finding(subject, means, groups, changes(entry), rejections)
        found.append(Replay(entry, finding, groups))
    return found


def section(replay: Replay) -> ReportSection:
    text = f"The log's own waits, beside those of “{replay.entry.name}”."
    return ReportSection("Recorded and simulated waits", text, recorded.tables(replay.groups))
