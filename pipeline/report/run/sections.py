"""Putting a single run's report together."""

import shlex
from collections.abc import Callable
from functools import partial

import polars as pl

from gpuacs.results.metrics import REPORTED
from pipeline.explain.causes import CAUSES, MOMENTS, Explainer
from pipeline.explain.history import History
from pipeline.report.formatting import amount, counted, in_a_row, moot_metrics, policies_of
from pipeline.report.groups import time_cell
from pipeline.report.page import Cell, Report, ReportSection, ReportTable, name
from pipeline.report.run import flows, gantt, gpus, load, neighbours, operations, plots, wait_plots
from pipeline.report.run.endings import ENDINGS, cut_short
from pipeline.report.run.waits import Waits
from pipeline.report.settings import datacenter_name, is_pool, section, workload_name
from pipeline.report.stored import StoredRun
from pipeline.study.labels import brief, flattened

REASONS = {
    "too_large": "were too large for the data centre",
    "deadline": "could not meet their deadline",
    "no_server": "found no server with room",
    "no_bandwidth": "found no path with enough bandwidth",
    "unplaceable": "could not be placed at any time",
    "limit": "were over a limit of their site",
    "no_partition": "named a partition that the site lacks",
    "no_match": "matched no server",
    "dependency": "depended on what could no longer happen",
    "no_progress": "were never left time to save any work",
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
        text += "." if summary["utility"] in (None, 1) else f", at a utility of {value('utility')}."
    if summary["killed"]:
        attempts = run.columns("attempts", {"request": pl.String, "cause": pl.String})
        endings = [
            f"{n:,} {'was' if n == 1 else 'were'} "
            + ENDINGS[cause][1].format(its="its" if n == 1 else "their")
            for cause, n in cut_short(run.requests, attempts).items()
        ]
        text += f" {in_a_row(endings)}"
        has_work = summary["work_ratio"] is not None
        text += f", and {value('work_ratio')} of the work ran." if has_work else "."
    if summary["max_delay"]:
        text += f" The mean delay was {value('mean_delay')}"
        if summary["p95_delay"] is not None:
            text += f", the 95th percentile {value('p95_delay')}"
        text += f", and the longest {value('max_delay')}."
    elif summary["accepted"]:
        text += " No accepted request waited."
    if summary["gpu_allocation"] is not None:
        text += f" When full, {value('gpu_allocation')} of the GPUs were allocated."
    if summary["interruptions"]:
        interruptions = counted(summary["interruptions"], "interruption")
        text += f" With {interruptions}, the goodput was {value('goodput')}."
    if summary["carbon_kg"] is not None:
        text += f" It emitted {value('carbon_kg')} of carbon."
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


def figures(run: StoredRun) -> ReportSection:
    """Make the table of metrics."""
    dispatch = section(run.settings, "scheduler").get("dispatch")
    pairs, unshown = [], moot_metrics(run.summary, is_pool(run.settings), dispatch)
    for key, metric in REPORTED.items():
        if (value := run.summary[key]) is not None and key not in unshown:
            pairs.append([name(metric.label), Cell(amount(key, value), value=value)])
        if key == "rejected":
            pairs += [[name("", f"reason: {why}"), Cell(f"{n:,}")] for why, n in rejections(run)]
    notes = ["Utility is what accepted requests were granted, over the most that they asked for."]
    table = ReportTable("", [name("Metric"), Cell("Value")], pairs)
    return ReportSection("Figures", tables=[table], notes=notes)


def waits_section(waits: Waits) -> ReportSection:
    """Make the section of waits by group, beside the recorded ones if the log has any."""
    if not (drawn := [*wait_plots.plots(waits)]) and not waits.has_record:
        return ReportSection("Waits")
    if not waits.has_record:
        return ReportSection("Waits", tables=waits.tables(), plots=drawn)
    text = "A wait runs from a job's submission to its first start. Weeks count from the first job."
    tables = [waits.beside_record(), *waits.tables()]
    return ReportSection("Recorded and simulated waits", text, tables, plots=drawn)


def causes_section(run: StoredRun, explainer: Explainer) -> ReportSection:
    """Make the section that sums up the waiting by its cause."""
    if not (total := run.summary["total_delay"]):
        return ReportSection("")
    rows = [
        [name(CAUSES[cause]), Cell(f"{share:.0%}", value=share), time_cell(share * total)]
        for cause, share in explainer.shares().items()
    ]
    longest = run.requests["request"][
        (run.requests["start"] - run.requests["submit"]).arg_max() or 0
    ]
    notes = [
        f"The shares are estimated from {MOMENTS} evenly spaced moments of waiting, each put down "
        "to the first obstacle that the tables show. A request that did not fit counts under the "
        "resource that was short, even if others were ahead of it.",
        f"For the story of the longest wait, run: gpuacs explain DIR {shlex.quote(longest)}",
    ]
    table = ReportTable("", [name("Cause"), Cell("Share"), Cell("Of the total delay")], rows)
    return ReportSection("Why requests waited", tables=[table], notes=notes)


def use_section(run: StoredRun, history: History) -> ReportSection:
    if "fill" in (features := run.summary["features"]):  # its pods never leave
        return ReportSection("")
    drawn = [*neighbours.total_times(run), *neighbours.over_time(run)]
    drawn += [*plots.over_time(run), *gantt.plots(run.requests, load.attempts_of(run))]
    if run.migrations is None and (edges := load.time_bins(run)) is not None:  # pods stay put
        drawn += plots.servers(history, edges)
        drawn += () if "max_min" in features else plots.links(run, edges)
    notes = []
    if len(run.network) and "max_min" not in features and not run.summary["bandwidth_footprint"]:
        notes.append("No link had bandwidth booked, so there is no plot of link load.")
    return ReportSection("Use of the data centre", notes=notes, plots=drawn)


def scenario_section(run: StoredRun) -> ReportSection:
    rows = [[name(key), name(brief(value, 200))] for key, value in flattened(run.settings).items()]
    table = ReportTable("Every setting", [name("Setting"), name("Value")], rows, folded=True)
    return ReportSection("Scenario", tables=[table])


def subtitle(run: StoredRun) -> str:
    keys = ["placement"] * (not is_pool(run.settings)) + ["queue", "dispatch", "priority"]
    scheduler = {k: v for k, v in section(run.settings, "scheduler").items() if v is not None}
    facts = [workload_name(run.settings), datacenter_name(run.settings)]
    facts += [*policies_of(scheduler, keys), f"gpuacs {run.summary['gpuacs_version']}"]
    return " · ".join(facts)


def run_report(run: StoredRun) -> Report:
    """Build the report of one run. A further section needs only a place in the list here."""
    explainer = Explainer(run)
    waits = Waits.of(run.requests, explainer.history.cores)
    findings, warnings = [answer(run)], list[str]()
    if finding := waits.finding(run.settings):
        (warnings if finding.is_mismatch else findings).append(finding.text)
    kinds: list[Callable[[StoredRun], ReportSection]]
    kinds = [partial(causes_section, explainer=explainer), gpus.section, flows.section]
    kinds += [operations.capacity_section, operations.energy_section]
    kinds += [partial(use_section, history=explainer.history), figures, scenario_section]
    sections = [waits_section(waits), *(kind(run) for kind in kinds)]
    return Report(run.name, subtitle(run), findings, warnings, sections)
