"""Putting a sweep's report together."""

from pipeline.report.formatting import counted, noun, sign
from pipeline.report.page import Report, ReportSection
from pipeline.report.stored import StoredSweep
from pipeline.report.sweep import bars, cdfs, curves, neighbours, tables
from pipeline.report.sweep.answer import answer
from pipeline.report.sweep.ranking import Comparison, compare


def introduction(comparison: Comparison) -> str:
    """Explain how the ranking is ordered."""
    metric = comparison.metric
    if len(comparison.entries) == 1:
        return ""
    if not comparison.is_ranked:
        return "No two configurations share a workload and a data centre, so none is ranked."
    text = f"By {noun(metric)}, {'highest' if sign(metric) > 0 else 'lowest'} first."
    if any(entry.outdone_by for entry in comparison.entries):
        text += " One that runs less of the work than another has no rank."
    if len(comparison.groups) > 1:
        text += " Policies are ranked within each condition: one workload on one data centre."
    return text


def notes(comparison: Comparison, repetitions: int) -> list[str]:
    """Return the notes under the ranking, which explain its figures and tests."""
    tests = sum(difference.p is not None for difference in comparison.differences.values())
    found = ["Utility is what accepted requests were granted, over the most that they asked for."]
    if "work_ratio" in tables.shown_metrics(comparison):
        found.append("Work run weighs each request by its size and its runtime.")
    if repetitions == 1:
        found.append("With one repetition there are no intervals, and no test of a difference.")
    else:
        found.append("Figures are means over the repetitions, ± half of Student's 95% interval.")
    if tests:
        found.append(
            "Differences are paired: both configurations ran on the same seeds. One is real if a "
            f"paired t-test gives p < 0.05 after Holm's correction for this report's "
            f"{counted(tests, 'test')}, so the chance of any false “yes” is at most 5%. The "
            "intervals are not corrected, so “unconfirmed” marks one that leaves out 0 yet fails "
            "the corrected test."
        )
    if tests and not any(entry.half_width("makespan") for entry in comparison.entries):
        found.append(
            "No repetition differs from another in makespan. If they replay one trace, a real "
            "difference is known to hold only on that trace."
        )
    if comparison.metric == "engine_seconds":
        found.append("Engine time depends on the machine and on what else it was doing.")
    return found


def sweep_report(sweep: StoredSweep) -> Report:
    """Build the report of a sweep: its finding, ranking, plots and failed runs."""
    comparison, manifest, runs = compare(sweep), sweep.manifest, sweep.runs
    repetitions = max(entry.row["runs"] for entry in comparison.entries)
    sections = [
        ReportSection(
            "Ranking" if comparison.is_ranked else "Results",
            introduction(comparison),
            tables.ranking_tables(comparison),
            notes(comparison, repetitions),
        )
    ]
    if published := manifest.question.published:
        text = f"Source: {published.source}"
        if manifest.changes:
            text += " (This sweep changed the study with --set, so they may not be comparable.)"
        beside = tables.published_tables(comparison, published)
        plots = list(bars.beside_published(comparison, published))
        sections.append(ReportSection("Beside the published values", text, beside, plots=plots))
    plots = [
        *bars.bars(comparison),
        *curves.heat_maps(comparison),
        *curves.lines(comparison),
        *bars.overview(comparison),
        *bars.trade_off(comparison),
        *neighbours.plots(comparison, sweep.distributions),
        *cdfs.cdfs(comparison, sweep.distributions),
    ]
    sections.append(ReportSection("Plots", plots=plots))
    sections.append(ReportSection("Runs that did not finish", tables=tables.unfinished_table(runs)))
    warnings = []
    if unfinished := (runs["status"] != "ok").sum():
        warnings.append(
            f"{unfinished:,} of {counted(len(runs), 'run')} did not finish; the causes are at the "
            "end. Their configurations have no rank, and means only over the runs that finished."
        )
    facts = [
        counted(len(comparison.entries), "configuration"),
        counted(repetitions, "repetition"),
        *(f"--set {change}" for change in manifest.changes),
        f"gpuacs {manifest.gpuacs_version}",
    ]
    return Report(manifest.name, " · ".join(facts), answer(comparison), warnings, sections)
