"""Putting a single run's report together."""

from gpuacs.results.metrics import REPORTED
from pipeline.report.formatting import amount, counted, policies_of
from pipeline.report.page import Cell, Report, ReportSection, ReportTable, name
from pipeline.report.run import gantt, load, neighbours, plots
from pipeline.report.run.waits import Waits
from pipeline.report.stored import StoredRun
from pipeline.study.labels import brief, flattened

REASONS = {
    "too_large": "were too large for the data centre",
    "deadline": "could not meet their deadline",
    "no_server": "found no server with room",
    "no_bandwidth": "found no path with enough bandwidth",
    "unplaceable": "could not be placed at any time",
}


def rejections(run: StoredRun) -> list[tuple[str, int]]:
    """Count the rejected requests by reason, the commonest first."""
    counts = run.requests["reason"].drop_nulls().value_counts()
    return counts.sort("count", "reason", descending=[True, False]).rows()


def answer(run: StoredRun) -> str:
    """Sum up the run in a few sentences."""
    summary = run.summary
    if not summary["requests"]:
        return "The workload has no requests."

    def value(metric: str) -> str:
        return amount(metric, summary[metric])

    text = f"Accepted {summary['accepted']:,} of {counted(summary['requests'], 'request')}"
    text += f" ({value('acceptance_ratio')})"
    if summary["reward_ratio"] is not None:
        text += f", and earned {value('reward_ratio')} of the reward."
    else:
        text += "." if summary["utility"] is None else f", at a utility of {value('utility')}."
    if killed := summary["killed"]:
        were_killed = "was killed at its" if killed == 1 else "were killed at their"
        text += f" {killed:,} {were_killed} walltime"
        has_work = summary["work_ratio"] is not None
        text += f", and {value('work_ratio')} of the work ran." if has_work else "."
    if summary["max_delay"]:
        text += f" The mean delay was {value('mean_delay')}, and the longest {value('max_delay')}."
    elif summary["accepted"]:
        text += " No accepted request waited."
    if summary["mean_affinity"] is not None:
        text += f" The mean affinity was {value('mean_affinity')}."
    if summary["packing"] is not None:
        moves = counted(summary["migrations"], "migration")
        text += f" Pods used {value('packing')} of the hosts' CPU, with {moves}."
    if summary["throughput"] is not None:
        text += f" The 90th percentile total time was {value('p90_total_time')}."
    for reason, count in rejections(run)[:1]:
        why = REASONS.get(reason, reason)
        why = why.replace("were", "was").replace("their", "its") if count == 1 else why
        total = summary["rejected"]
        who = f"The {total:,} rejected" if count == total else f"Of {total:,} rejected, {count:,}"
        text += f" {who} {why}."
    return text


def figures(run: StoredRun) -> ReportTable:
    """Make the table of metrics, in two pairs of columns so that the plots stay near the top."""
    pairs = []
    for key, metric in REPORTED.items():
        if run.summary[key] is not None:
            pairs.append([name(metric.label), Cell(amount(key, run.summary[key]))])
        if key == "rejected":
            pairs += [[name("", f"reason: {why}"), Cell(f"{n:,}")] for why, n in rejections(run)]
    half = (len(pairs) + 1) // 2
    right = [*pairs[half:], []]
    rows = [left + right[index] for index, left in enumerate(pairs[:half])]
    return ReportTable("", [name("Metric"), Cell("Value")] * 2, rows)


def run_report(run: StoredRun) -> Report:
    """Build the report of one run: its finding, metrics, plots and settings."""
    drawn = [*neighbours.total_times(run), *neighbours.over_time(run)]
    drawn += [*plots.over_time(run), *gantt.charts(run.requests)]
    if run.migrations is None and (edges := load.time_bins(run)) is not None:  # pods stay put
        drawn += [*plots.servers(run, edges), *plots.links(run, edges)]
    settings = flattened(run.settings)
    rows = [[name(key), name(brief(value, 200))] for key, value in settings.items()]
    notes = ["Utility is what accepted requests were granted, over the most that they asked for."]
    if len(run.network) and not run.summary["bandwidth_footprint"]:
        notes.append("No link had bandwidth booked, so there is no plot of link load.")
    scheduler = {key.removeprefix("scheduler."): value for key, value in settings.items()}
    facts = [
        f"One run on {counted(len(run.servers), 'server')}",
        *policies_of(scheduler, ("placement", "queue", "dispatch", "priority")),
        f"gpuacs {run.summary['gpuacs_version']}",
    ]
    waits = Waits.of(run.requests, run.containers)
    finding, text, warnings = waits.finding(run.settings), answer(run), []
    if finding and finding.is_mismatch:
        warnings.append(finding.text)
    elif finding:
        text += f" {finding.text}"
    tables = [waits.beside_record()] if waits.has_record else []
    tables += waits.tables() if waits.has_record or run.summary["max_delay"] else []
    sections = [
        ReportSection("Waits", tables=tables),
        ReportSection("Figures", tables=[figures(run)], notes=notes),
        ReportSection("Plots", plots=drawn),
        ReportSection("Scenario", tables=[ReportTable("", [name("Setting"), name("Value")], rows)]),
    ]
    return Report(run.name, " · ".join(facts), text, warnings, sections)
