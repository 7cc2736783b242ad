"""Which plots a folder gets, and what happens to folders that are odd, damaged or not ours."""

import json
import re
import shutil
from xml.etree import ElementTree

import polars as pl
import pytest

import gpuacs
import pipeline
from gpuacs import InputError
from gpuacs.results.metrics import METRICS
from gpuacs.results.notebook import result_html
from pipeline.execution.runner import Outcome
from pipeline.report.stored import read_sweep
from pipeline.report.views import sweep_comparison, sweep_html
from pipeline.report.writing import write_report
from pipeline.store.folder import sweep_folder
from tests.pipeline.report.folders import CROWDED, SCRIPT, report_of, run_into, sweep_into
from tests.pipeline.sweeping import untracked

TWO = {"base": CROWDED, "grid": {"scheduler.placement": ["best_fit", "topsis"]}}
EMPTY = {"datacenter.k": 2, "workload.requests": 0}


def plots(report):
    return [plot.name for plot in report.plots]


def test_the_command_needs_only_the_folder(cli, tmp_path):
    trace = tmp_path / "w.yaml"
    trace.write_text("requests: [{walltime: 7, containers: [{cpu: 1}]}]")
    run_into(tmp_path / "x[1]", {"workload.trace": trace, "datacenter.topology": "pool"})
    trace.unlink()
    assert cli("report", "x[1]").stdout.startswith("Accepted 1 of 1 request (100.00%)")
    assert "Gantt chart" in (tmp_path / "x[1]" / "report.html").read_text()
    assert "Did you mean x[1]?" in cli("report", ".", status=2).stderr


def test_many_configurations_fold_away_and_numeric_axes_get_a_heat_map(tmp_path):
    weights = [n / 10 for n in range(1, 16)]
    grid = {"scheduler.weights.cpu": weights, "workload.requests": range(20, 420, 20)}

    def alter(name, _, outcome):
        return Outcome("timeout", "too slow") if name == "cpu=0.1, requests=400" else outcome

    report = report_of(sweep_into(tmp_path, {"base": CROWDED, "grid": grid}, alter=alter))
    assert {"heat-map-acceptance_ratio", "heat-map-engine_seconds", "lines-1"} < set(plots(report))
    assert any(plot.title.startswith("Engine time on the CPU by") for plot in report.plots)
    tables = [(len(table.rows), table.folded) for table in report.sections[0].tables]
    assert tables == [(15, False), (300, True)]
    assert report.warnings[0].startswith("1 of 300 runs did not finish")
    assert report.sections[-1].tables[0].rows[0][-1].text == "too slow"


def test_results_with_nothing_in_them_say_so(tmp_path):
    failed = sweep_into(tmp_path / "a", TWO, alter=lambda *_: Outcome("failed", "MemoryError"))
    refused = CROWDED | {"datacenter.server.cpu": "1m"}
    for folder, text, drawn in (
        (failed, "No run finished", []),
        (sweep_into(tmp_path / "b", TWO | {"base": EMPTY}), "No run has a value for accept", []),
        (run_into(tmp_path / "c", EMPTY), "The workload has no requests", []),
        (run_into(tmp_path / "d", refused), "300 rejected were too large", None),
    ):
        report = report_of(folder)
        assert text in report.answer
        assert drawn is None or plots(report) == drawn


def newer(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:40])


def without_features(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"features": None}))


def changed(change):
    return lambda path: change(pl.read_parquet(path)).write_parquet(path)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("sweep.json", newer, "has format 99, from a newer gpuacs"),
        ("sweep.json", cut_short, "is damaged"),
        ("runs.parquet", cut_short, "is damaged"),
        ("runs.parquet", changed(lambda t: t.drop("seed")), "is damaged: it has no column seed"),
        ("runs.parquet", changed(lambda t: t.head(1)), "is damaged: its configurations are not"),
        ("distributions.parquet", lambda path: path.unlink(), "No such file"),
        ("summary.json", newer, "has format 99"),
        ("summary.json", lambda path: path.write_text("[1]"), "is not from gpuacs"),
        ("summary.json", without_features, "is damaged: features"),
        ("requests.parquet", changed(lambda t: t.head(1)), "is damaged: its rows are not"),
        ("links.parquet", changed(lambda t: t.with_columns(bandwidth_mbps=pl.lit("x"))), "is dam"),
    ],
)
def test_a_damaged_folder_is_refused_with_the_file_and_cause(tmp_path, name, damage, message):
    if not (sweep_into(tmp_path, TWO) / name).exists():
        shutil.rmtree(tmp_path)
        run_into(tmp_path, CROWDED)
    damage(tmp_path / name)
    (tmp_path / "checksums.json").unlink()  # or that would tell of it first
    with pytest.raises(InputError, match=re.escape(f"{name}: {message}")):
        write_report(tmp_path)
    assert not (tmp_path / "report.html").exists()


def test_a_report_goes_when_its_results_are_replaced(tmp_path):
    write_report(run_into(tmp_path, EMPTY))
    assert (tmp_path / "report.html").exists()
    assert not (run_into(tmp_path, CROWDED) / "report.html").exists()


def test_a_users_own_report_is_never_touched(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"holds no sweep\.json"):
        write_report(tmp_path)
    with pytest.raises(InputError, match="gpuacs did not write it"):
        pipeline.sweep(TWO, out=tmp_path)
    with pytest.raises(InputError, match="gpuacs did not write it"):
        write_report(run_into(run_into(tmp_path, EMPTY), EMPTY))
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_fault_in_the_report_leaves_a_sweep_its_results(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("pipeline.report.sweep.sections.headline", lambda _: 1 / 0)
    with untracked(TWO, sweep_into(tmp_path, TWO)) as session:
        assert not session.report()
    assert "no report was written: ZeroDivisionError" in caplog.text
    assert len(pl.read_parquet(tmp_path / "runs.parquet")) == 2


def test_the_command_rebuilds_the_table_and_plots_but_keeps_a_users_own(tmp_path):
    study = {"base": CROWDED, "variants": {"=1+1": {}, "b": {"scheduler.placement": "best_fit"}}}
    (sweep_into(tmp_path, study) / "plots").mkdir()
    (tmp_path / "plots/use.svg").write_text("mine")
    write_report(tmp_path)
    assert (tmp_path / "plots/use.svg").read_text() == "mine"
    assert ElementTree.parse(tmp_path / "plots/bars.svg").getroot().tag.endswith("svg")
    width = re.search(rb"MediaBox \[0 0 ([\d.]+)", (tmp_path / "plots/bars.pdf").read_bytes())[1]
    assert float(width) / 72 == pytest.approx(7, abs=0.25)
    table, runs = (
        pl.read_csv(tmp_path / "comparison.csv"),
        pl.read_parquet(tmp_path / "runs.parquet"),
    )
    best_first = runs.sort("acceptance_ratio", descending=True)
    assert table["configuration"].to_list() == [n.replace("=", "'=") for n in best_first["variant"]]
    assert table["rank"].to_list() == [1, 2]
    for metric in (name for name in METRICS if runs[name].count()):
        assert table[metric].to_list() == pytest.approx(best_first[metric].to_list())


def test_with_too_little_virtual_memory_to_draw_the_findings_are_still_written(cli, tmp_path):
    run_into(tmp_path / "out", CROWDED)
    limited = ["sh", "-c", 'ulimit -v 16000000 && "$@"', "-"]
    assert "The report has no plots" in cli("report", "out", through=limited).stderr
    assert "Accepted" in (page := (tmp_path / "out/report.html").read_text("utf-8"))
    assert "<figure" not in page


def test_notebook_views_keep_names_as_text(tmp_path):
    sweep_into(tmp_path, {"name": SCRIPT, "base": CROWDED, "variants": {SCRIPT: {}, "b": {}}})
    stored = read_sweep(sweep_folder(tmp_path))
    assert sweep_comparison(stored)["configuration"].to_list() == [SCRIPT, "b"]
    shown = ElementTree.fromstring(sweep_html(stored))
    assert [row[1].text for row in shown.iterfind(".//tbody/tr")] == [SCRIPT, "b"]
    summary = gpuacs.simulate(CROWDED).summary
    cells = {
        row[0].text: row[1].text for row in ElementTree.fromstring(result_html(summary)).iter("tr")
    }
    assert cells["Accepted"] == f"{summary['acceptance_ratio']:.1%}"
