"""`gpuacs tune`."""

import shlex
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options, sweep, terminal

if TYPE_CHECKING:
    from pipeline.tuning.folder import TuneResult
    from pipeline.tuning.search import Search
    from pipeline.tuning.verdict import Verdict


def tune(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY",
            help="A YAML file with a tune section, or a shipped one such as tune-weights.",
        ),
    ],
    settings: options.Settings = None,
    out: options.Out = None,
    address: options.Address = None,
    workers: options.Workers = None,
    tracking_uri: options.TrackingUri = None,
    backend: options.Backend = "auto",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Validate and list the searched keys; run nothing.")
    ] = False,
) -> None:
    """Search for the settings that score best.

    The same command resumes a search, and goes further if tune.trials is raised.
    """
    from gpuacs.scenario.layers import layer_of_options
    from gpuacs.storage import urls
    from pipeline.cli.passwords import hide_password
    from pipeline.sweeping import Sweep
    from pipeline.tuning.search import read_search
    from pipeline.tuning.tuner import opened

    hide_password(tracking_uri)
    search = read_search(study, layer_of_options(settings or []))
    planned = Sweep.plan(search.examples, out, address, workers, tracking_uri, backend)
    print_plan(search)
    if dry_run:
        return
    with sweep.handling_ctrl_c(planned), opened(search, planned) as tuner:
        with redirect_stdout(sys.stderr):  # Ray prints its own notes on stdout
            with terminal.progress_of("trials") as update:
                tuner.explore(update)
            with terminal.progress_of("runs of the finalists") as update:
                result, verdict, confirmation = tuner.confirm(update)
        print_verdict(verdict, result)
        has_report = bool(confirmation.report())
        urls.upload(result.folder)
        print_files(result, has_report)
        sweep.track(confirmation, tracking_uri)
    check_status(result, verdict)


def print_plan(search: "Search") -> None:
    from pipeline.report.formatting import counted

    terminal.say(
        f"{search.examples.name}: {counted(search.trials, 'trial')} × "
        f"{counted(search.examples.repetitions, 'repetition')}"
        + f", then {counted(search.confirm, 'unseen seed')}"
        * (not search.is_exact)
    )
    for each in search.space.dimensions:
        terminal.say(f"  {each.name}: {each.domain}")


def print_verdict(verdict: "Verdict", result: "TuneResult") -> None:
    from pipeline.report.sweep.work import work_tells_more
    from pipeline.study.labels import as_text
    from pipeline.tuning.verdict import goal_label

    # A scheduler can accept more by granting less, or by rejecting the largest requests.
    evaluations = *verdict.finalists, *verdict.baselines
    work = ["work_ratio"] * work_tells_more(each.summary for each in evaluations)
    names = list(dict.fromkeys([*verdict.goals.places, "acceptance_ratio", *work, "utility"]))
    first = "Configuration" if verdict.is_exact else "On unseen seeds"
    table = terminal.table(first, [goal_label(name) for name in names])
    for each in evaluations:
        cells = each.configuration.name, *map(each.text, names)
        table.add_row(*map(terminal.printable, cells))
    terminal.show(table)
    winner, front = verdict.finalists[0].configuration, result.trials["on_front"].sum()
    if front > 1:
        terminal.say(f"The front has {front:,} trials, and the winner is its best compromise.")
    terminal.say(f"“{winner.name}” has:")
    for key, value in winner.grid.items():
        terminal.say(f"  {key}: {as_text(value)}")
    terminal.say("\n".join(verdict.sentences()))


def print_files(result: "TuneResult", has_report: bool) -> None:
    from gpuacs.results.folder import REPORT
    from pipeline.tuning.folder import BEST

    terminal.say(f"\nEvery trial is in {result.folder / 'trials.csv'}")
    if has_report:
        terminal.say(f"The report is {result.folder / REPORT}")
    if result.best:
        terminal.say(f"Run the winner with: gpuacs run {shlex.quote(str(result.folder / BEST))}")


def check_status(result: "TuneResult", verdict: "Verdict") -> None:
    trials = result.trials
    if invalid := trials.filter(status="invalid").rows(named=True):
        terminal.note(
            f"{len(invalid):,} of the trials had values that do not go together, and were not "
            f"run. The first is trial {invalid[0]['trial']}: {invalid[0]['error']}"
        )
    unfinished = trials.filter(trials["status"].is_in(["failed", "timeout"])).rows(named=True)
    faults = ["trial {trial}: {error}".format_map(row) for row in unfinished]
    unseen = verdict.runs.remove(status="ok").rows(named=True)
    faults += ["{configuration}, seed {seed}: {error}".format_map(row) for row in unseen]
    if faults:
        terminal.fail(f"Some runs did not finish. The first is of {faults[0]}\n{sweep.REPEATS}", 1)
    if not result.best:
        advice = "No best.yaml is written. Widen the search, or ease the constraints."
        if verdict.goals.keeps_work and verdict.finalists[0].runs_less:
            advice += " To allow less work than the base runs, put a min on work_ratio, or on "
            advice += "reward_ratio if there are elastic jobs."
        terminal.fail(advice, 1)
    if not result.is_confirmed:
        terminal.fail("The winner is not confirmed. Raise repetitions, or tune.trials.", 1)
