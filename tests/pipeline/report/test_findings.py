"""What a sweep's report concludes, from runs whose metrics the tests dictate."""

import pytest

from pipeline.execution.runner import Outcome
from pipeline.report.stored import read_sweep
from pipeline.report.sweep import tables
from pipeline.report.sweep.answer import answer
from pipeline.report.sweep.ranking import compare
from pipeline.report.writing import write_report
from pipeline.store.folder import sweep_folder
from tests.engine.neighbours.cases import classed, crowded, servers
from tests.pipeline.outcomes import with_metrics
from tests.pipeline.report.folders import sweep_into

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
    return [tuple(row[column].text for column in (0, 1, -2, -1)) for row in found]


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
    assert rows(comparison) == [("1", "b", "", "baseline"), ("2", "a", "+5 ± 0", "yes, worse")]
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
    report = write_report(tmp_path / "out")
    assert "2 were killed at their walltime, and 50.00% of the work ran." in report.answer
    assert "kill on overrun" in (tmp_path / "out" / "report.html").read_text()
