"""`gpuacs run`: simulate one scenario."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options, terminal

if TYPE_CHECKING:
    from gpuacs import Result
    from pipeline.report.run.waits import Waits

MOST_GROUPS = 8  # in a table of recorded waits


def run(
    scenario: Annotated[
        str | None,
        typer.Argument(
            metavar="SCENARIO",
            help="A YAML file, or the name of a shipped scenario such as network-bound.",
        ),
    ] = None,
    trace: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="A workload to replay, in any format that gpuacs reads. "
            "Repeat it for several sacct exports, tables or manifests.",
        ),
    ] = None,
    settings: options.Settings = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="A folder or s3:// URL for the summary and tables."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only the summary, as JSON.")
    ] = False,
    backend: options.Backend = "auto",
) -> None:
    """Simulate one scenario on this machine."""
    from gpuacs.results.result import run_folder
    from gpuacs.scenario.layers import TRACE, layer_of_options, leaves, resolve
    from gpuacs.scenario.sources import scenario_layer
    from gpuacs.simulation.simulate import run_scenarios
    from gpuacs.storage import urls
    from gpuacs.text.document import Place
    from pipeline.execution.jobs import check_lasting

    paths = trace[0] if trace and len(trace) == 1 else trace
    traced = list(leaves(TRACE, paths, Place(option="--trace"))) if trace else []
    resolved = resolve([scenario_layer(scenario), traced + layer_of_options(settings or [])])
    folder = None if out is None else urls.local_folder(out)
    with urls.writing(folder or Path()):
        if folder:
            check_lasting(folder, None)
            run_folder(folder, resolved).check()
        with terminal.progress_of("requests") as update:
            (result,) = run_scenarios(
                [resolved], backend, lambda now: update(now.decided, now.requests)
            )
        if folder:
            result.save(folder)
    if as_json:
        print(json.dumps(result.summary, indent=2))
    else:
        print_summary(result, urls.name_of(folder) if folder else None)


def recorded_waits(result: "Result") -> "Waits | None":
    """Return the run's waits, if its log records any. Other runs need not build their tables."""
    if (workload := result._run.workload).recorded_start is None:
        return None
    import polars as pl

    from gpuacs.results.groups import whole_cores
    from pipeline.report.run.waits import Waits

    # The table of containers has a row for each node of each job, and may take gigabytes.
    return Waits.of(result.requests, pl.Series(whole_cores(workload)))


def metric_lines(result: "Result") -> dict[str, str]:
    """Return the counts and the metrics as text, by their labels."""
    from gpuacs.results.metrics import REPORTED
    from gpuacs.results.result import rejections
    from pipeline.report.formatting import figure, is_pooled, moot_metrics, quantity, time_unit

    summary, reasons = result.summary, rejections(result._run)
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    lines = {
        "Requests": f"{summary['requests']:,}",
        "Rejected": f"{summary['rejected']:,}" + (f" ({why})" if why else ""),
        "Killed at walltime": f"{summary['killed']:,}",
    }
    if summary["killed"] and "restarts" in summary["features"]:
        from pipeline.report.run.endings import ENDINGS, cut_short

        counts = {"killed": 0} | cut_short(result.requests, result.attempts)
        lines |= {ENDINGS[cause][0]: f"{count:,}" for cause, count in counts.items()}
    if summary["preemptions"]:
        lines["Preemptions"] = f"{summary['preemptions']:,}"
    moot = moot_metrics(
        summary, is_pooled(result.scenario.layout), result.scenario.scheduler.dispatch
    )
    for name, metric in REPORTED.items():
        value = summary[name]
        if metric.in_terminal and value is not None and name not in moot:
            is_converted = metric.unit == "s" and time_unit(value)[1] > 1
            lines[metric.label] = quantity(metric, value) + f" ({figure(value)} s)" * is_converted
    lines["Engine time"] += f" on the {summary['backend'].upper()}"
    return lines


def print_summary(result: "Result", out: str | None) -> None:
    """Print the scenario in brief, its metrics, and where its tables are."""
    from gpuacs.scale import CORE
    from pipeline.report.formatting import counted, describe, figure

    waits = recorded_waits(result)
    finding = waits and waits.finding(result.scenario.settings())
    if finding:
        terminal.paragraph(f"{finding.text}\n", "yellow" if finding.is_mismatch else None)
    lines = describe(result.scenario)
    if result.scenario.layout.slurm or result.scenario.layout.scale != 1:
        cpu = result._run.datacenter.cpu
        lines["Size"] = f"{counted(len(cpu), 'server')}, {figure(cpu.sum() / CORE)} cores in all"
    for label, text in lines.items():
        terminal.say(f"{label:<13}{text}")
    terminal.say()
    for label, text in metric_lines(result).items():
        terminal.say(f"{label:<28}{text}")
    waits = waits if waits and waits.has_record else None
    if waits:
        from pipeline.report import recorded

        for table in (waits.beside_record(), *recorded.tables(waits.groups, MOST_GROUPS)):
            terminal.show_report_table(table)
    if out:
        terminal.say("\n" * (not waits) + f"Tables are in {out}")
        terminal.say(f"Plot them with: gpuacs report {shlex.quote(out)}")
