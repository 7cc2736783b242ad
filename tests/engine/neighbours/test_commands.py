"""Neighbours from the command line: runs, checks, reports, the studies and the manual."""

import json

import polars as pl
import pytest

from gpuacs import InputError, simulate
from gpuacs.audit.checks import audit
from gpuacs.scenario.layers import layer_of_options
from gpuacs.text import yaml12
from pipeline.report.stored import read_sweep
from pipeline.report.sweep.curves import lines
from pipeline.report.sweep.ranking import compare
from pipeline.report.writing import write_report
from pipeline.store.folder import sweep_folder
from pipeline.study.conditions import conditions
from pipeline.study.model import read_study
from tests.engine.neighbours.cases import SMALL_CLOUD, audited
from tests.manual.test_pages import example
from tests.pipeline.report.folders import sweep_into

CROWD = {"datacenter.k": 4, "workload.requests": 50, "interference": {}}


def test_a_run_is_checked_reported_and_repeated(cli, tmp_path):
    (tmp_path / "cloud.json").write_text(json.dumps(SMALL_CLOUD))
    assert "Overloads shed" in cli("run", "cloud.json", "--out", "out").stdout
    assert {each.check: each.count for each in audit(tmp_path / "out").findings}["work"] == 0
    again = simulate(tmp_path / "out/scenario.yaml").migrations
    assert again.height and again.equals(pl.read_parquet(tmp_path / "out/migrations.parquet"))
    assert f"with {again.height:,} migrations" in write_report(tmp_path / "out").answer
    page = (tmp_path / "out/report.html").read_text()
    assert 'id="total-time"' in page and 'id="migrations"' in page


def test_a_result_removes_the_tables_of_an_earlier_one_but_not_a_users(tmp_path):
    simulate(SMALL_CLOUD).save(tmp_path)
    simulate(CROWD).save(tmp_path)
    assert not (tmp_path / "nodes.parquet").exists()
    (tmp_path / "nodes.parquet").write_text("mine")
    simulate(CROWD | {"interference": None}).save(tmp_path)
    assert not (tmp_path / "interference.parquet").exists()
    with pytest.raises(InputError, match=r"nodes\.parquet: would be overwritten"):
        simulate(SMALL_CLOUD).save(tmp_path)
    assert (tmp_path / "nodes.parquet").read_text() == "mine"
    assert audit(tmp_path).violations == 0


def test_the_study_of_migrations_is_swept_and_drawn(tmp_path):
    narrowed = "workload.generator=azure_synthetic", "virtualization.ratio=5", "repetitions=2"
    write_report(sweep_into(tmp_path, "migrations", *narrowed))
    runs = pl.read_parquet(tmp_path / "runs.parquet")
    assert runs.height == 12
    assert ((runs["migrations"] > 0) == (runs["virtualization.migration"] != "none")).all()
    page = (tmp_path / "report.html").read_text()
    assert page.count('<figure id="total-time-') == 2
    assert 'id="trade-off"' not in page  # every request gets all that it asks for


def test_lines_are_of_policies_and_unlike_workloads_have_their_own_scales(tmp_path):
    narrowed = "workload.max_requests=20", "virtualization.start=packed", "repetitions=1"
    comparison = compare(read_sweep(sweep_folder(sweep_into(tmp_path, "migrations", *narrowed))))
    (plot,) = lines(comparison)
    assert "its own scale" in plot.caption
    assert "migration=pod" in plot.series
    assert ["generator=google_synthetic"] in [panel["title"]["text"] for panel in plot.panels]


def test_studies_compare_only_policies():
    for name, count, each in (("migrations", 18, 3), ("affinity", 4, 5)):
        found = conditions(read_study(name, []))
        assert [len(condition.configurations) for condition in found] == [each] * count


def test_affinity_gets_the_most_done_at_a_middling_load():
    study = read_study("affinity", layer_of_options(["workload.requests=1000"]))
    summaries = [simulate(each.scenario).summary for each in study.configurations]
    for metric in ("throughput", "mean_affinity"):
        assert summaries[0][metric] > max(summary[metric] for summary in summaries[1:])


@pytest.mark.parametrize(("name", "count"), [("migrations", 18), ("affinity", 5)])
def test_the_studies_run_on_a_trace(data, name, count):
    options = [f"workload.trace={data}/opendc/bitbrains-small", "workload.copies=25"]
    configurations = read_study(name, layer_of_options(options)).configurations
    assert len(configurations) == count
    summary = audited(configurations[-1].scenario).summary
    assert summary["accepted"] == 1250
    assert summary["migrations"] or summary["mean_affinity"] < 1


def test_the_examples_of_the_manual(tmp_path):
    crowd, cloud = (yaml12.load(example(p, "yaml")) for p in ("interference.md", "migrations.md"))
    (tmp_path / "speeds.csv").write_text(example("interference.md", "csv"))
    from_table = crowd | {"interference": {"matrix": tmp_path / "speeds.csv"}}
    assert simulate(from_table).summary["input_hash"] == audited(crowd).summary["input_hash"]
    assert audited(cloud).summary["migrations"] > 0
