"""`gpuacs run`: simulate one scenario."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options, terminal

if TYPE_CHECKING:
    from gpuacs import Result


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
        Path | None,
        typer.Option(metavar="DIR", help="Write the summary and tables to this folder."),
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
    from gpuacs.text.document import Place
    from pipeline.execution.jobs import check_lasting

    paths = trace[0] if trace and len(trace) == 1 else trace
    traced = list(leaves(TRACE, paths, Place(option="--trace"))) if trace else []
    resolved = resolve([scenario_layer(scenario), traced + layer_of_options(settings or [])])
    if out:
        check_lasting(out, None)
        run_folder(out, resolved).check()
    with terminal.progress_of("requests") as update:
        (result,) = run_scenarios(
            [resolved], backend, lambda now: update(now.decided, now.requests)
        )
    if out:
        result.save(out)
    if as_json:
        print(json.dumps(result.summary, indent=2))
    else:
        print_summary(result, out)


def print_summary(result: "Result", out: Path | None) -> None:
    """Print the scenario in brief, its metrics, and where its tables are."""
    from gpuacs.results.metrics import REPORTED
    from gpuacs.results.result import rejections
    from pipeline.report.formatting import describe, quantity

    summary, reasons = result.summary, rejections(result._run)
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    counts = {
        "Requests": f"{summary['requests']:,}",
        "Rejected": f"{summary['rejected']:,}" + (f" ({why})" if why else ""),
        "Killed at walltime": f"{summary['killed']:,}",
    }
    metrics = {
        metric.label: quantity(metric, summary[name])
        for name, metric in REPORTED.items()
        if metric.in_terminal and summary[name] is not None
    }
    metrics["Engine time"] += f" on the {summary['backend'].upper()}"
    for label, text in describe(result.scenario).items():
        terminal.say(f"{label:<13}{text}")
    terminal.say()
    for label, text in (counts | metrics).items():
        terminal.say(f"{label:<28}{text}")
    if out:
        terminal.say(f"\nTables are in {out}")
        terminal.say(f"Plot them with: gpuacs report {shlex.quote(str(out))}")
