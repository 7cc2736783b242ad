"""Putting a sweep's report together."""

from dataclasses import replace

from pipeline.report import tuning
from pipeline.report.formatting import counted, in_a_row, noun, sign
from pipeline.report.page import Report, ReportSection
from pipeline.report.settings import datacenter_name, workload_name
from pipeline.report.stored import StoredSweep
from pipeline.report.sweep import bars, curves, distributions, heat_maps, price, replay, tables
from pipeline.report.sweep.answer import MOST_NAMED
from pipeline.report.sweep.columns import shown_metrics
from pipeline.report.sweep.export import comparison_frame
from pipeline.report.sweep.headline import headline
from pipeline.report.sweep.ranking import Comparison, compare
from pipeline.store.folder import for_spreadsheets

MEANINGS = {
    "utility": "Utility is what accepted requests were granted, over the most that they asked for.",
    "work_ratio": "Work run weighs each request by its size and its runtime.",
    "mean_bounded_slowdown": "A request's delay is its wait for its first start. Its bounded "
    "slowdown is its time in the system over its runtime, which counts as at least 10 s.",
}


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


def notes(comparison: Comparison) -> list[str]:
    """Return the notes under the ranking, which explain its figures and tests."""
    tests = sum(difference.p is not None for difference in comparison.differences.values())
    found = [MEANINGS[metric] for metric in shown_metrics(comparison) if metric in MEANINGS]
    drawn = [entry for entry in comparison.entries if not entry.is_exact]
    if len(drawn) < len(comparison.entries):
        found.append(
            "A replay that draws nothing at random is exact for its trace, so it has no interval "
            "and needs no test. For error bars on a log, set workload.resample: weeks, and add "
            "repetitions."
        )
    if any(entry.row["runs"] > 1 for entry in drawn):
        found.append("Figures are means over the repetitions, ± half of Student's 95% interval.")
    elif drawn:
        found.append("With one repetition there are no intervals, and no test of a difference.")
    if tests:
        found.append(
            "Differences are paired: both configurations ran on the same seeds. One is real if a "
            f"paired t-test gives p < 0.05 after Holm's correction for this report's "
            f"{counted(tests, 'test')}, so the chance of any false “yes” is at most 5%. The "
            "intervals are not corrected, so “unconfirmed” marks one that leaves out 0 yet fails "
            "the corrected test."
        )
    if tests and comparison.sweep.traces and not any(e.half_width("makespan") for e in drawn):
        found.append("The repetitions replay one trace, so a real difference holds only for that.")
    if comparison.metric == "engine_seconds":
        found.append("Engine time depends on the machine and on what else it was doing.")
    return found


def ranking_section(comparison: Comparison) -> ReportSection:
    return ReportSection(
        "Ranking" if comparison.is_ranked else "Results",
        introduction(comparison),
        tables.ranking_tables(comparison),
        notes(comparison),
        [*bars.bars(comparison)],
    )


def published_section(comparison: Comparison) -> ReportSection:
    manifest = comparison.sweep.manifest
    if not (published := manifest.question.published):
        return ReportSection("")
    text = f"Source: {published.source}"
    if manifest.changes:
        text += " (This sweep changed the study with --set, so they may not be comparable.)"
    beside = tables.published_tables(comparison, published)
    plots = [*bars.beside_published(comparison, published)]
    return ReportSection("Beside the published values", text, beside, plots=plots)


def plots_section(comparison: Comparison) -> ReportSection:
    kinds = [distributions.fills, bars.capacities, heat_maps.plots, curves.lines, bars.overview]
    kinds += [bars.trade_offs, distributions.plots]
    return ReportSection("Plots", plots=[plot for kind in kinds for plot in kind(comparison)])


def subtitle(comparison: Comparison) -> str:
    """Name the traces and the data centres, and count the runs."""
    sweep, entries = comparison.sweep, comparison.entries
    known = sweep.settings.values() if sweep.is_small else ()
    workloads = [*dict.fromkeys(map(workload_name, known))] or sweep.traces
    datacenters = [*dict.fromkeys(map(datacenter_name, known))]
    repetitions = counted(max(entry.row["runs"] for entry in entries), "repetition")
    facts = [
        in_a_row(workloads)
        if len(workloads) <= MOST_NAMED
        else counted(len(workloads), "workload"),
        counted(len(datacenters), "data centre") if datacenters[1:] else "".join(datacenters),
        counted(len(entries), "configuration"),
        "an exact replay" if all(entry.is_exact for entry in entries) else repetitions,
        *(f"--set {change}" for change in sweep.manifest.changes),
        f"gpuacs {sweep.manifest.gpuacs_version}",
    ]
    return " · ".join(filter(None, facts))


def sweep_report(sweep: StoredSweep) -> Report:
    """Build the report of a sweep, or of a tuning and its confirmation."""
    return comparison_report(compare(sweep))


def comparison_report(comparison: Comparison) -> Report:
    sweep, first = comparison.sweep, headline(comparison)
    found = first.findings
    sections = [
        ranking_section(comparison),
        *price.sections(comparison),
        *map(replay.section, first.replays),
        published_section(comparison),
        plots_section(comparison),
        ReportSection("Runs that did not finish", tables=tables.unfinished_table(sweep.runs)),
    ]
    if sweep.tuning:
        # The tuning's own verdict weighs its constraints, so it takes the place of the ranking's.
        found = [tuning.finding(sweep.tuning), *found[bool(sweep.tuning.manifest.sentences) :]]
        title = "Beside the base" if sweep.tuning.manifest.is_exact else "On unseen seeds"
        confirmation = replace(sections[0], title=title)
        sections[:1] = (
            tuning.values_section(sweep.tuning),
            confirmation,
            tuning.course(sweep.tuning),
        )
    table = for_spreadsheets(comparison_frame(comparison)).write_csv()
    exports = {"comparison.csv": table.encode()}
    return Report(
        sweep.manifest.name, subtitle(comparison), found, first.warnings, sections, exports
    )
