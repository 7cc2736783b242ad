"""One sweep, run as a user runs it, seen from its files, from MLflow and from a browser."""

import csv
import os
import re
import shutil
import socket
import subprocess
from statistics import mean

import polars as pl
import pytest

import gpuacs
from gpuacs.backends.machine import processor
from gpuacs.results.metrics import METRICS
from pipeline.study.model import read_study
from pipeline.tracking.store import TrackingStore, mlflow_client
from tests.conftest import ROOT, command_line, gpuacs_in, user_environment
from tests.pipeline.tracking.stores import artifacts_of

NAMES = [f"{variant}, containers={n}" for variant in ("=ranked", "packed") for n in (2, 4)]
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def results(folder):
    return folder / "results" / "bold-..-a-study"


def stored_runs(folder):
    return pl.read_parquet(results(folder) / "runs.parquet", glob=False)


def tracked_runs(folder):
    with mlflow_client(TrackingStore.of_file(folder / "mlflow.db")) as client:
        experiment = client.get_experiment_by_name("[bold]../a study")
        return client, client.search_runs([experiment.experiment_id])


def test_each_row_is_what_the_scenario_gives_alone(swept):
    folder, _ = swept
    runs = stored_runs(folder)
    assert runs["configuration", "seed"].rows() == [(n, seed) for n in NAMES for seed in (1, 2, 3)]
    assert runs["run_id"].n_unique() == 12
    base = read_study(folder / "study.yaml", []).configurations[0].scenario.settings()
    for row in runs.iter_rows(named=True):
        base["seed"], base["workload"]["containers"] = row["seed"], row["workload.containers"]
        base["scheduler"]["placement"] = "best_fit" if row["variant"] == "packed" else "topsis"
        alone = gpuacs.simulate(base).summary
        assert all(row[name] == alone[name] for name in (*METRICS, "input_hash"))


def test_the_printed_table_and_the_spreadsheet_keep_names_as_text(swept):
    folder, printed = swept
    last = mean(stored_runs(folder)["acceptance_ratio"][-3:])
    assert printed.startswith("[bold]../a study: 4 configurations")
    assert re.search(rf"packed, containers=4 +{100 * last:.1f} ± ", printed)
    with (results(folder) / "summary.csv").open() as file:
        assert [row["variant"] for row in csv.DictReader(file)] == ["'=ranked"] * 2 + ["packed"] * 2


def test_mlflow_has_every_configuration_setting_and_metric(swept):
    folder, _ = swept
    client, runs = tracked_runs(folder)
    by_name = {run.info.run_name: run for run in runs}
    assert set(by_name) == {*NAMES, "study files"}
    run, rows = by_name[NAMES[-1]], stored_runs(folder)[-3:]
    expected = {"variant": "packed", "datacenter.server.ram": "256GB", "workload.cpu": "[0.1, 1]"}
    assert expected.items() <= run.data.params.items()
    for name in (name for name in METRICS if rows[name].count()):
        assert run.data.metrics[name] == pytest.approx(mean(rows[name]))
        assert run.data.metrics[f"{name}_ci_low"] <= run.data.metrics[f"{name}_ci_high"]
    assert {
        "gpuacs.version": gpuacs.__version__,
        "gpuacs.backend": "cpu",
        "gpuacs.device": processor()[0],
        "gpuacs.input_hashes": ",".join(rows["input_hash"]),
    }.items() <= run.data.tags.items()
    history = client.get_metric_history(run.info.run_id, "utility_by_repetition")
    assert [point.value for point in sorted(history, key=lambda p: p.step)] == rows[
        "utility"
    ].to_list()
    files = artifacts_of(folder, by_name["study files"])
    names = {path.name for path in files.iterdir()}
    assert {"study.yaml", "runs.parquet", "summary.csv", "report.html"} <= names
    logged, written = ({p.name for p in f.glob("plots/*")} for f in (files, results(folder)))
    assert logged == written


def test_a_sweep_writes_its_report_and_prints_the_answer(swept):
    folder, printed = swept
    page = (results(folder) / "report.html").read_text("utf-8")
    answer = re.search(r'id="answer">\s*<p>(.*)</p>', page)[1]
    assert "has the highest acceptance" in answer
    assert answer in printed


def test_the_same_sweep_again_needs_no_ray_and_changes_nothing(swept, tmp_path):
    folder, printed = swept
    (tmp_path / "ray.py").write_text("raise SystemExit('Ray was imported')")
    before = {path: path.stat().st_mtime_ns for path in results(folder).glob("[!.]*")}
    again = gpuacs_in(folder, "sweep", "study.yaml", PYTHONPATH=f"{tmp_path}{os.pathsep}{ROOT}")
    assert again.stdout == printed
    assert "already holds 12 of the 12 runs" in again.stderr
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert len(tracked_runs(folder)[1]) == 5


def test_the_printed_link_shows_the_ranking_and_the_report_of_a_moved_project(swept, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    moved = shutil.copytree(swept[0], tmp_path / "moved, 100% [#1]? (é)")
    (copy,) = moved.glob("mlartifacts/*/*/*/artifacts/report.html")
    copy.write_text(copy.read_text().replace("</h1>", " has moved</h1>"))
    means = stored_runs(moved).group_by("configuration").agg(pl.col("acceptance_ratio").mean())
    options = {"cwd": moved, "env": user_environment(), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command_line("ui", "--port", "0"), **options) as server:
        try:
            link = re.search(r"http://127\.0\.0\.1:(\d+)\S+", server.stdout.readline())
            with playwright.sync_playwright() as driver:
                browser = driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
                page = browser.new_page(viewport={"width": 1280, "height": 800})
                page.set_default_timeout(90_000)
                page.goto(link[0])
                rows = [page.locator(f'[row-index="{row}"]') for row in range(len(NAMES))]
                cells = [row.locator('[col-id="metrics.`acceptance_ratio`"]') for row in rows]
                values = [float(cell.inner_text()) for cell in cells]
                playwright.expect(cells[0]).to_be_in_viewport(ratio=0.9)
                names = [row.get_by_role("link").first.inner_text() for row in rows]
                assert values == sorted(values, reverse=True)
                assert dict(zip(names, values, strict=True)) == pytest.approx(dict(means.rows()))
                with page.expect_popup() as opened:
                    page.get_by_role("link", name="Open the report").click()
                report = opened.value.frame_locator("iframe")
                assert report.locator("h1").inner_text(timeout=90_000).endswith("has moved")
        finally:
            server.terminate()
    with pytest.raises(ConnectionError):
        socket.create_connection(("127.0.0.1", int(link[1])))


def test_ui_without_a_store_says_so(cli):
    assert "there is no MLflow store here" in cli("ui", status=2).stderr
