"""What the terminal, the report and a notebook all say first of a sweep."""

from dataclasses import dataclass

from pipeline.report.formatting import counted
from pipeline.report.sweep.answer import findings
from pipeline.report.sweep.ranking import Comparison
from pipeline.report.sweep.replay import Replay, replays


@dataclass(frozen=True)
class Headline:
    warnings: list[str]  # what must be known before the findings are believed
    findings: list[str]
    replays: list[Replay]


def headline(comparison: Comparison) -> Headline:
    runs, found = comparison.sweep.runs, replays(comparison)
    warnings = [each.finding.text for each in found if each.finding.is_mismatch]
    if unfinished := (runs["status"] != "ok").sum():
        warnings.append(
            f"{unfinished:,} of {counted(len(runs), 'run')} did not finish. Their configurations "
            "have no rank, and means only over the runs that finished."
        )
    others = [each.finding.text for each in found if not each.finding.is_mismatch]
    return Headline(warnings, [*findings(comparison), *others], found)
