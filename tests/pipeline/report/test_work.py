"""A report names no configuration best for having rejected work."""

from dataclasses import replace

import polars as pl
import pytest

import gpuacs
from pipeline.report.stored import read_sweep
from pipeline.report.sweep import tables
from pipeline.report.sweep.answer import answer
from pipeline.report.sweep.ranking import compare
from pipeline.store.folder import sweep_folder
from tests.pipeline.outcomes import with_metrics
from tests.pipeline.report.folders import sweep_into
from tests.pipeline.report.test_findings import TINY, rows

ONE_CORE = {"datacenter": {"topology": "pool", "server.cpu": 1}}
TWO_AT_ONCE = pl.DataFrame({"submit": 0, "runtime": [30, 10], "cpu": 1})
DISPATCHES = {
    "base": ONE_CORE | {"workload.trace": TWO_AT_ONCE},
    "variants": {"waits": {}, "drops": {"scheduler.dispatch": "immediate"}},
    "repetitions": 2,
}


def compared(folder, study, **options):
    return compare(read_sweep(sweep_folder(sweep_into(folder, study, **options))))


def dictated(folder, metrics, **study):
    """`metrics` has each configuration's metrics, each with a value for each of three seeds."""

    def alter(name, repetition, outcome):
        own = {metric: values[repetition] for metric, values in metrics[name].items()}
        return with_metrics(outcome, **{"requests": 100, "accepted": 100} | own)

    study = {"base": TINY, "variants": dict.fromkeys(metrics), "repetitions": 3} | study
    return compared(folder, study, alter=alter)


def test_work_is_size_times_runtime_averaged_over_the_resources():
    jobs = {"submit": 0, "runtime": [10, 10, 20], "walltime": [10, 5, 20], "cpu": [1, 2, 9]}
    site = {"datacenter": {"topology": "pool", "server": {"cpu": 4, "gpu": 2}}}
    trace = pl.DataFrame(jobs | {"gpu": [1, 0, 1]})
    summary = gpuacs.simulate(site | {"workload.trace": trace}).summary
    assert summary["work_ratio"] == pytest.approx(((10 + 10) / (10 + 20 + 180) + 10 / 30) / 2)


@pytest.mark.parametrize("metric", ["mean_delay", "mean_bounded_slowdown", "makespan"])
def test_one_that_rejects_is_not_best(tmp_path, metric):
    comparison = compared(tmp_path, DISPATCHES | {"metric": metric})
    waits, drops = rows(comparison)
    assert (waits[:2], drops[:2], drops[-1]) == (("1", "waits"), ("-", "drops"), "unequal work")
    said = answer(comparison)
    assert said.startswith("“waits” has the lowest")
    assert said.endswith(
        "but runs only 50.00% of the requests and 75.00% of the work, "
        "against 100.00% and 100.00% for “waits”."
    )


def test_one_that_waits_is_not_called_worse_than_a_baseline_that_rejects(tmp_path):
    comparison = compared(tmp_path, DISPATCHES | {"metric": "mean_delay", "baseline": "drops"})
    assert rows(comparison)[0] == ("1", "waits", "+15 s", "unequal work")


def test_a_ranking_by_acceptance_ranks_all(tmp_path):
    assert [row[0] for row in rows(compared(tmp_path, DISPATCHES))] == ["1", "2"]


def test_a_sweep_from_before_work_was_measured_is_judged_by_its_requests(tmp_path):
    sweep_into(tmp_path, DISPATCHES | {"metric": "mean_delay"})
    stored = read_sweep(sweep_folder(tmp_path))
    older = replace(stored, runs=stored.runs.with_columns(work_ratio=pl.lit(None, pl.Float64)))
    assert "runs only 50.00% of the requests, against 100.00%" in answer(compare(older))


def test_a_smaller_machine_that_rejects_is_not_called_better(tmp_path):
    jobs = pl.DataFrame({"submit": 0, "runtime": 10, "cpu": [1, 2]})
    study = {"base": ONE_CORE | {"workload.trace": jobs}, "grid": {"datacenter.server.cpu": [2, 1]}}
    comparison = compared(tmp_path, study | {"metric": "max_delay", "baseline": "cpu=2"})
    assert tables.ranking_tables(comparison)[0].rows[1][3].text == "unequal work"
    assert "“cpu=1” gets to 0 s, but runs only 50.00% of the requests" in answer(comparison)


@pytest.mark.parametrize(
    ("fast", "winner"),
    [
        ({"work_ratio": [0.3, 0.3, 0.3]}, "slow"),
        ({"work_ratio": [0.9999, 0.9999, 0.9999]}, "slow"),
        ({"work_ratio": [0.7, 1, 1]}, "slow"),
        ({"killed": [5, 5, 5]}, "slow"),
        ({"work_ratio": [0.997, 1, 1]}, "fast"),
    ],
    ids=["a_few_huge", "small_but_steady", "unsteady_but_large", "killed", "noise"],
)
def test_only_a_small_gap_that_could_be_chance_is_passed_over(tmp_path, fast, winner):
    metrics = {"slow": {"energy_kwh": [9.0] * 3}, "fast": {"energy_kwh": [4.0] * 3} | fast}
    (group,) = dictated(tmp_path, metrics, metric="energy_kwh").groups
    assert [entry.name for entry in group.winners] == [winner]


def test_none_is_best_if_one_drops_small_requests_and_the_other_large_ones(tmp_path):
    metrics = {"a": {"accepted": [80] * 3}, "b": {"work_ratio": [0.5] * 3}}
    assert answer(dictated(tmp_path, metrics, metric="makespan")).startswith("None is best")


def test_work_decides_where_only_it_differs(tmp_path):
    metrics = {"a": {"work_ratio": [0.3] * 3}, "b": {"mean_delay": [9.0] * 3}}
    assert answer(dictated(tmp_path, metrics)).startswith("“b” has the highest share of the work")
