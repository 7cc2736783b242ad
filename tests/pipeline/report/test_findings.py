"""What a sweep's report concludes, from runs whose metrics the tests dictate."""

import polars as pl
import pytest

import gpuacs
from gpuacs.results.wording import duration
from gpuacs.scenario.fabrics import TOPOLOGIES
from pipeline.cli.run import metric_lines
from pipeline.execution.runner import Outcome
from pipeline.report.settings import datacenter_name
from pipeline.report.stored import read_sweep
from pipeline.report.sweep import tables
from pipeline.report.sweep.answer import answer
from pipeline.report.sweep.columns import shown_metrics
from pipeline.report.sweep.ranking import RankingEntry, choose_metric, compare
from pipeline.store.folder import sweep_folder
from tests.cases import pool
from tests.engine.neighbours.cases import classed, crowded, servers
from tests.pipeline.outcomes import with_metrics
from tests.pipeline.report.folders import report_of, sweep_into

TINY = {"datacenter.k": 2, "workload.requests": 1, "workload.cpu": 1, "workload.ram": "1GB"}
TIMEOUT = Outcome("timeout", "stopped at the time limit of 1 s")


@pytest.fixture
def compared(tmp_path):
    def compare_with(values, dictated="acceptance_ratio", **study):
        """`values` has each configuration's in each repetition; None times out."""

        def alter(name, repetition, outcome):
            value = values[name][repetition]
            return TIMEOUT if value is None else with_metrics(outcome, **{dictated: value})

        repetitions = len(next(iter(values.values())))
        study = {
            "base": TINY,
            "variants": dict.fromkeys(values),
            "repetitions": repetitions,
        } | study
        return compare(read_sweep(sweep_folder(sweep_into(tmp_path, study, alter=alter))))

    return compare_with


def rows(comparison, table=0):
    """Each row's rank, name, difference and verdict."""
    found = tables.ranking_tables(comparison)[table].rows
    return [tuple(row[column].text for column in (0, 1, 3, 4)) for row in found]


def test_the_best_comes_first_and_only_a_steady_difference_is_real(compared):
    values = {"a": [0.2, 0.5, 0.8], "b": [0.3, 0.61, 0.89], "c": [0.1, 0.7, 0.76]}
    comparison = compared(values)
    assert rows(comparison) == [  # the intervals are 4.3027 × deviation / √3
        ("1", "b", "+10.00 ± 2.48", "yes, better"),
        ("2", "c", "+2.00 ± 39.43", "could be chance"),
        ("3", "a", "", "baseline"),
    ]
    assert answer(comparison).startswith("“b” has the highest acceptance, 60.00 ± ")
    assert answer(comparison).endswith("“c”, by 8.00 points, which could be chance.")


def test_delay_decides_where_acceptance_is_the_same_and_less_is_better(compared):
    comparison = compared({"a": [9.0, 9.0], "b": [4.0, 4.0]}, "mean_delay", baseline="b")
    assert rows(comparison) == [("1", "b", "", "baseline"), ("2", "a", "+5 s", "yes, worse")]
    assert "lowest mean delay" in answer(comparison)


def test_a_study_names_its_metric(compared):
    comparison = compared({"a": [0.5], "b": [0.9]}, metric="utility")
    assert answer(comparison) == "Every configuration has the same utility, 100.00%."


def test_one_repetition_cannot_tell(compared):
    comparison = compared({"a": [0.1], "b": [0.9]})
    assert rows(comparison)[0] == ("1", "b", "+80.00", "cannot tell")
    assert "one repetition cannot tell" in answer(comparison)


def test_a_configuration_cannot_win_on_the_runs_that_it_finished(compared):
    comparison = compared({"a": [0.9, 0.1], "b": [1.0, None]})
    assert rows(comparison) == [("1", "a", "", "baseline"), ("-", "b", "+10.00", "cannot tell")]


def test_policies_are_ranked_only_within_one_data_centre(compared):
    values = {"a, k=2": [0.1], "a, k=4": [0.9], "b, k=2": [0.2], "b, k=4": [0.8]}
    variants = {"a": {}, "b": {"scheduler.queue": "spf"}}
    comparison = compared(values, variants=variants, grid={"datacenter.k": [2, 4]}, baseline="b")
    assert [group.label for group in comparison.groups] == ["k=2", "k=4"]
    assert [row[:3] for row in rows(comparison, 0)] == [("1", "b", ""), ("2", "a", "−10.00")]
    assert [row[:3] for row in rows(comparison, 1)] == [("1", "a", "+10.00"), ("2", "b", "")]


def test_conditions_that_names_do_not_show_are_labelled_by_their_settings(compared):
    variants = {"a": {}, "b": {}, "c": {"datacenter.k": 4}, "d": {"datacenter.k": 4}}
    comparison = compared(dict.fromkeys(variants, (1.0,)), variants=variants)
    assert [group.label for group in comparison.groups] == ["k=2", "k=4"]


def test_workloads_alone_are_not_ranked(compared):
    values = {"requests=1": [0.9], "requests=2": [0.4]}
    comparison = compared(values, variants=None, grid={"workload.requests": [1, 2]})
    assert [entry.rank for entry in comparison.entries] == [None, None]
    assert "from 40.00% at “requests=2” to 90.00% at “requests=1”" in answer(comparison)


def test_the_headline_of_a_run_tells_of_kills(tmp_path):
    """Two neighbours at half speed have each done half of their work at their walltime."""
    slowed = [classed(name, 0, 100, cpu=2) for name in "AB"]
    crowded(servers(1, cpu=4), slowed, overrun="kill").save(tmp_path / "out")
    report = report_of(tmp_path / "out")
    assert "2 were killed at their walltime, and 50.00% of the work ran." in report.answer
    assert "kill on overrun" in report.subtitle


def dictating(folder, metrics, **study):
    """The comparison of one repetition, in which each configuration has these metrics."""
    study = {"base": TINY, "variants": dict.fromkeys(metrics)} | study
    sweep_into(folder, study, alter=lambda name, _, outcome: with_metrics(outcome, **metrics[name]))
    return compare(read_sweep(sweep_folder(folder)))


def test_the_winners_price_is_told_and_columns_that_do_not_differ_are_not_shown(tmp_path):
    fair = {"mean_delay": 7200.0, "p95_delay": 36000.0, "max_delay": 3 * 86400.0}
    quick = {"mean_delay": 3600.0, "p95_delay": 18000.0, "max_delay": 678_723.0}
    comparison = dictating(tmp_path, {"fair": fair, "quick": quick})
    assert shown_metrics(comparison) == [*fair, "mean_bounded_slowdown"]
    assert (
        "“quick” has a price: its longest delay is 7.9 days, against 3.0 days for “fair”. "
        "Its 95th percentile delay is 5.0 h and its mean bounded slowdown is 1."
    ) in answer(comparison)


def test_any_declared_metric_that_differs_gets_a_column(tmp_path):
    comparison = dictating(tmp_path, {"a": {"preemptions": 3}, "b": {"preemptions": 9}})
    assert shown_metrics(comparison) == ["acceptance_ratio", "preemptions"]


@pytest.mark.parametrize(
    ("gpus", "ranked_by"),
    [
        ({"gpu_allocation": (0.90, 0.95), "gpu_footprint": (0.5, 0.4)}, "gpu_allocation"),
        ({"gpu_allocation": (0.9, 0.9), "gpu_fragmentation": (0.1, 0.05)}, "gpu_fragmentation"),
        ({"gpu_footprint": (0.7, 0.8)}, "gpu_footprint"),
        ({"interruptions": (3, 3), "goodput": (0.7, 0.8)}, "goodput"),
        ({"gpu_footprint": (0.01, 0.02)}, "mean_delay"),  # a few GPUs in a cluster of CPUs
    ],
)
def test_a_study_of_gpus_or_failures_is_ranked_by_their_figures(gpus, ranked_by):
    means = gpus | {"mean_delay": (10, 20), "cpu_footprint": (0.6, 0.6)}
    both = [RankingEntry({f"{m}_mean": pair[at] for m, pair in means.items()}, "") for at in (0, 1)]
    assert choose_metric([both]) == ranked_by


@pytest.mark.parametrize(
    ("seconds", "half_width", "text"),
    [
        (57.51, None, "57.5 s"),
        (4599, None, "76.7 min"),
        (16_754, 1080, "4.7 ± 0.3 h"),
        (16_754, 72, "4.7 h"),
        (38.31, 3.68, "38.3 ± 3.7 s"),
        (678_723, None, "7.9 days"),
    ],
)
def test_a_time_is_written_in_the_unit_that_suits_it(seconds, half_width, text):
    assert duration(seconds, half_width) == text


def test_a_request_that_preemption_cancels_is_not_said_to_be_killed_at_its_walltime(tmp_path):
    jobs = pl.DataFrame({"submit": [0, 5], "runtime": 100, "cpu": 1, "priority": [0, 9]})
    scheduler = {"queue": "priority", "preemption": "cancel"}
    result = gpuacs.simulate(
        {"datacenter": pool(cpu=1), "workload.trace": jobs, "scheduler": scheduler}
    )
    result.save(tmp_path)
    assert " 1 was cancelled by preemption, and " in report_of(tmp_path).answer
    lines = metric_lines(result)
    assert (lines["Killed at walltime"], lines["Cancelled by preemption"]) == ("0", "1")


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_every_topology_is_described(topology):
    settings = gpuacs.Scenario(datacenter={"topology": topology}).settings()
    assert topology.replace("_", "-") in datacenter_name(settings).lower()
