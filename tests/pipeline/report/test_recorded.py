"""What is said of a log's recorded waits beside the simulated ones, and of who pays."""

import json
import re

import pytest
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.cli.sweep import print_comparison
from pipeline.report.stored import read_sweep, result_in
from pipeline.report.sweep.ranking import compare
from tests.pipeline.report.folders import report_of, run_into, sweep_into
from tests.pipeline.store.folders import sweep

HOUR, WEEK = 3600, 7 * 86400


def log_in(folder, jobs, cores=4):
    """Writes an SWF log. Each job has its submit, wait, runtime, cores, user and partition."""
    rows = [
        f"{n} {submit} {wait} {run} {size} -1 -1 {size} {run} -1 1 {user} 1 -1 -1 {partition} -1 -1"
        for n, (submit, wait, run, size, user, partition) in enumerate(jobs, 1)
    ]
    (folder / "log.swf").write_text("\n".join([f"; MaxProcs: {cores}", *rows, ""]))
    return {"workload.trace": str(folder / "log.swf")}


# In the replay, only the second job waits, for an hour. The log has the last wait for 8 h too.
HELD = [(0, 0, HOUR, 4, 1, 1), (0, HOUR, 60, 1, 1, 1), (WEEK, 0, 60, 1, 2, 1)]
HELD += [(WEEK, 8 * HOUR, 60, 2, 2, 2)]
FAITHFUL = HELD[:3]


def test_a_mismatch_is_told_first_with_where_it_lies(tmp_path):
    trace = log_in(tmp_path, HELD)["workload.trace"]
    printed = (
        CliRunner().invoke(app, ["run", "--trace", trace, "--out", str(tmp_path / "out")]).stdout
    )
    assert printed.startswith(
        "This run does not reproduce the recorded waits: the mean wait is 15.0 min, and the log "
        "records 2.2 h. The gap comes most from jobs of partition “2” (0 s against 8.0 h), jobs "
        "of 2 cores (0 s against 8.0 h) and jobs of week 2 (0 s against 4.0 h)."
    )
    assert re.search(r"Median +30\.0 min +0 s", printed)
    assert re.search(r"Longest +8\.0 h +60\.0 min", printed)
    assert not re.search("placement|routing|Servers in use", printed)
    assert report_of(tmp_path / "out").warnings == [printed.partition("\n")[0]]


def test_a_faithful_replay_gets_no_warning(tmp_path):
    report = report_of(run_into(tmp_path / "out", log_in(tmp_path, FAITHFUL)))
    assert not report.warnings
    assert "comes close to the recorded waits: the mean wait is 20.0 min" in report.answer
    assert report.subtitle.startswith("log.swf · a pool of 4 cores · fcfs queue")


def test_errors_that_cancel_in_the_mean_are_still_told(tmp_path):
    swapped = [(0, HOUR, HOUR, 4, 1, 1), (0, 0, 60, 1, 1, 1)]
    (warning,) = report_of(run_into(tmp_path / "out", log_in(tmp_path, swapped))).warnings
    assert "only on average" in warning and "far off for jobs of " in warning


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"workload.load_factor": 2}, "workload.load_factor at 2"),
        ({"workload.estimates": 0}, "workload.estimates at 0"),
        ({"datacenter.scale": 1.5}, "datacenter.scale at 1.5"),
        ({"datacenter.server.cpu": 8}, "8 cores in place of the log's 4"),
    ],
)
def test_another_load_or_machine_is_a_what_if_and_no_mismatch(tmp_path, change, words):
    report = report_of(run_into(tmp_path / "out", log_in(tmp_path, HELD) | change))
    assert not report.warnings
    assert f"This run is a what-if, with {words}" in report.answer


def test_a_sweep_judges_the_baseline_that_changes_nothing(tmp_path, capsys):
    grid = {"datacenter.scale": [2, 1], "scheduler.queue": ["fcfs", "spf"]}
    sweep({"base": log_in(tmp_path, HELD), "grid": grid}, tmp_path / "out")
    print_comparison(compare(read_sweep(result_in(tmp_path / "out"))))
    printed = capsys.readouterr().out.strip()
    assert printed.startswith("The baseline, “scale=1, queue=fcfs”, does not reproduce")
    assert re.search(r"recorded in the log +2\.2 h", printed)


@pytest.mark.parametrize("repetitions", [1, 2])
def test_a_replay_is_exact_and_says_who_pays(tmp_path, repetitions):
    # Four short jobs wait 1 h behind the long one under fcfs. Under spf it waits 10 min for them.
    jobs = [(0, 0, HOUR, 4, 1, 1), *[(0, HOUR, 600, 1, 2, 1)] * 4]
    study = {"base": log_in(tmp_path, jobs), "grid": {"scheduler.queue": ["fcfs", "spf"]}}
    sweep(study | {"repetitions": repetitions}, tmp_path / "out")
    report = report_of(tmp_path / "out")
    assert "by 46.0 min. A replay is exact for its trace" in report.findings[0]
    assert report.findings[2] == (
        "Who pays for a change from “queue=fcfs” to “queue=spf”: jobs of 3-4 cores wait 10.0 min "
        "on average, not 0 s; jobs of user “1” wait 10.0 min on average, not 0 s."
    )
    ranking = report.sections[0]
    assert [cell.text for cell in ranking.tables[0].rows[0][2:5]] == [
        "2.00 min",
        "−46.0 min",
        "exact, better",
    ]
    assert not any("t-test" in note for note in ranking.notes)


def test_an_older_sweeps_identical_repetitions_of_a_trace_are_exact(tmp_path):
    study = {"base": log_in(tmp_path, HELD), "grid": {"scheduler.queue": ["fcfs", "spf"]}}
    manifest = sweep_into(tmp_path / "out", study | {"repetitions": 2}) / "sweep.json"
    older = json.loads(manifest.read_text()) | {"format_version": 2}
    manifest.write_text(json.dumps({key: older[key] for key in older if key != "exact"}))
    (tmp_path / "out/checksums.json").unlink()
    assert "A replay is exact" in report_of(tmp_path / "out").answer


def test_jobs_that_the_log_ran_and_the_run_rejected_are_a_mismatch(tmp_path):
    site = {"site.caps": [{"user": "*", "cpu": 2}]}
    report = report_of(run_into(tmp_path / "out", log_in(tmp_path, FAITHFUL) | site))
    assert report.warnings == [
        "This run does not reproduce the log: it rejects 1 of the log's 3 jobs (1 limit). For the "
        "rest, the mean wait is 0 s, and the log records 30.0 min."
    ]
    sizes = next(table for table in report.sections[0].tables if table.title == "Waits by size")
    assert [[cell.text for cell in row[:3]] for row in sizes.rows] == [
        ["1", "2", "0"],
        ["3-4", "1", "1"],
    ]


def test_with_no_baseline_named_the_default_scheduler_is_judged(tmp_path):
    grid = {"scheduler.dispatch": ["strict", "easy"]}
    report = report_of(sweep_into(tmp_path / "out", {"base": log_in(tmp_path, HELD), "grid": grid}))
    assert report.warnings[0].startswith("“dispatch=easy” does not reproduce")


def test_no_price_is_told_against_one_that_rejects_work(tmp_path):
    grid = {"scheduler.dispatch": ["easy", "immediate"]}
    report = report_of(sweep_into(tmp_path / "out", {"base": log_in(tmp_path, HELD), "grid": grid}))
    assert len(report.findings) == 1
