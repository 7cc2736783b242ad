"""No trial wins by running less of the work than the base does."""

import polars as pl
import pytest

from pipeline.execution.runner import Outcome
from tests.pipeline.outcomes import with_metrics
from tests.pipeline.searching import in_process, searched


def fewest_cores(sizes, base=20, runtimes=10, **tune):
    """Jobs that never meet, so any pool that is as large as a job runs it at once."""
    jobs = pl.DataFrame({"cpu": sizes}).with_columns(
        submit=1000 * pl.int_range(len(sizes)), runtime=pl.lit(runtimes)
    )
    search = {"datacenter.server.cpu": [1, 20]}
    return {
        "base": {"datacenter": {"topology": "pool", "server.cpu": base}, "workload.trace": jobs},
        "tune": {"minimize": "datacenter.server.cpu", "search": search, "confirm": 3} | tune,
    }


SEEDED = "scheduler.placement=random"  # or the search would be exact, and meet no unseen seeds


def tuned(study, folder, alter=lambda scenario, outcome: outcome):
    with in_process(alter):
        result, said = searched(study, folder, "tune.batch=20", "tune.trials=20", SEEDED)
    return result.best and result.best.datacenter.server.cpu, result, said


@pytest.mark.parametrize(
    ("sizes", "cores"), [([1] + [8] * 99, 8), ([1] * 999 + [16], 16)], ids=["many", "one_huge"]
)
def test_the_fewest_cores_run_every_job(tmp_path, sizes, cores):
    study = fewest_cores(sizes, constraints={"p90_delay": {"max": "2h"}})
    best, result, said = tuned(study, tmp_path)
    assert (best, result.is_confirmed) == (cores, True)
    assert result.trials["feasible"].sum() == 20 - cores + 1
    assert "It runs as much of the work as the base." in said


LOG = """JobID|Submit|Start|Elapsed|Timelimit|AllocTRES
1|2024-01-01T00:00:00|2024-01-01T00:00:00|01:00:00|02:00:00|cpu=1,mem=3G,gres/gpu=2
2|2024-01-02T00:00:00|2024-01-02T00:00:00|02:00:00|01:00:00|cpu=1,mem=7G,gres/gpu=4
"""


@pytest.mark.parametrize(
    ("key", "sizes", "least"), [("gpu", [0, 2, 4, 8], 4), ("ram", [0, "4GB", "8GB", "9GB"], "8GB")]
)
def test_the_least_of_a_resource_that_a_log_may_ignore_runs_its_jobs(tmp_path, key, sizes, least):
    (log := tmp_path / "log.sacct").write_text(LOG)
    name = f"datacenter.server.{key}"
    tune = {"minimize": name, "search": {name: {"choice": sizes}}, "confirm": 1}
    with in_process():
        result, _ = searched({"base": {"workload.trace": log}, "tune": tune}, tmp_path / "out")
    assert result.best.settings()["datacenter"]["server"][key] == least


def test_a_job_that_takes_no_time_counts_too(tmp_path):
    assert tuned(fewest_cores([1, 5], runtimes=pl.Series([10, 0])), tmp_path)[0] == 5


def test_a_base_that_rejects_sets_a_lower_bar_and_the_verdict_says_so(tmp_path):
    best, result, said = tuned(fewest_cores([1, 1, 6, 12], base=10), tmp_path)
    assert (best, result.is_confirmed) == (6, True)
    assert "It runs 75.00% of the requests and 40.00% of the work, which is enough only" in said


def test_as_many_requests_as_the_base_are_not_enough_if_they_are_smaller(tmp_path):
    """Of two jobs that arrive together and each fill the pool, only the first runs."""
    jobs = pl.DataFrame({"submit": 0, "runtime": [100, 1], "cpu": 1})
    base = {"datacenter": {"topology": "pool", "server.cpu": 1}, "workload.trace": jobs}
    tune = {"minimize": "makespan", "search": {"scheduler.queue": {"choice": ["spf", "fcfs"]}}}
    with in_process():
        result, _ = searched(
            {"base": base | {"scheduler.dispatch": "immediate"}, "tune": tune}, tmp_path
        )
    rows = result.trials.sort("makespan_mean")["accepted_mean", "work_ratio_mean", "feasible"]
    assert rows.rows() == [(1, 1 / 101, False), (1, 100 / 101, True)]
    assert result.best.scheduler.queue == "fcfs"


def test_killing_jobs_is_running_less(tmp_path):
    for walltime in (10, 9, 1):
        jobs = pl.DataFrame({"submit": [0], "runtime": 10, "walltime": walltime, "cpu": 1})
        jobs.write_csv(tmp_path / f"{walltime}.csv")
    traces = [str(tmp_path / f"{walltime}.csv") for walltime in (10, 9, 1)]
    tune = {"minimize": "makespan", "search": {"workload.trace": {"choice": traces}}, "confirm": 1}
    with in_process():
        result, _ = searched({"base": {"workload.trace": traces[0]}, "tune": tune}, tmp_path / "o")
    assert sorted(result.trials["work_ratio_mean"]) == pytest.approx([0.1, 0.9, 1])
    assert result.confirmation["makespan_mean"].to_list() == [10, 10]


@pytest.mark.parametrize(
    ("bound", "cores", "words"),
    [
        ({"acceptance_ratio": {"min": 0.5}}, 1, "50.00% of the requests and 10.00% of the work"),
        ({"work_ratio": {"min": "40%"}}, 6, "75.00% of the requests and 40.00% of the work"),
        ({"rejected": {"max": 1}}, 6, "75.00% of the requests and 40.00% of the work"),
    ],
)
def test_a_stated_bound_takes_the_bases_place_and_its_price_is_told(tmp_path, bound, cores, words):
    best, result, said = tuned(fewest_cores([1, 1, 6, 12], constraints=bound), tmp_path)
    assert (best, result.is_confirmed) == (cores, True)
    assert f"It runs only {words}, against 100.00% and 100.00% for the base." in said


def test_there_is_no_best_if_every_trial_runs_less(tmp_path):
    best, _, said = tuned(fewest_cores([1, 30], base=30), tmp_path)
    assert best is None
    assert said.startswith("No trial ran as much of the work as the base")


def test_beside_a_base_that_does_not_finish_a_trial_must_run_everything(tmp_path):
    def fail_the_base(scenario, outcome):
        return Outcome("failed", "broken") if scenario.datacenter.server.cpu == 99 else outcome

    assert tuned(fewest_cores([1, 12], base=99), tmp_path, fail_the_base)[0] == 12


@pytest.mark.parametrize(
    ("losses", "cores"),
    [((0.002, 0.002, 0.002), 5), ((0.003, 0, 0), 4), ((0.3, 0, 0), 5)],
    ids=["small_but_steady", "noise", "unsteady_but_large"],
)
def test_a_winner_that_runs_less_on_unseen_seeds_gives_way(tmp_path, losses, cores):
    def lose(scenario, outcome):
        is_hit = scenario.datacenter.server.cpu == 4 and scenario.seed > 1
        return (
            with_metrics(outcome, work_ratio=1 - losses[scenario.seed - 2]) if is_hit else outcome
        )

    best, result, _ = tuned(fewest_cores([1, 4]), tmp_path, lose)
    assert (best, result.is_confirmed) == (cores, True)


def test_unseen_seeds_that_are_harder_for_the_base_too_cost_the_winner_nothing(tmp_path):
    def harder(scenario, outcome):
        return with_metrics(outcome, work_ratio=0.8) if scenario.seed > 1 else outcome

    best, result, _ = tuned(fewest_cores([1, 4]), tmp_path, harder)
    assert (best, result.is_confirmed) == (4, True)


def test_a_last_winner_that_runs_less_is_not_confirmed(tmp_path):
    def lose(scenario, outcome):
        is_hit = scenario.datacenter.server.cpu < 20 and scenario.seed > 1
        return with_metrics(outcome, work_ratio=0.9) if is_hit else outcome

    _, result, said = tuned(fewest_cores([1, 4]), tmp_path, lose)
    assert not result.is_confirmed
    assert "It runs only 90.00% of the work, against 100.00% for the base." in said


def test_a_real_log_needs_as_many_cores_as_its_widest_jobs(tmp_path, data):
    """Its seven jobs of 64 cores are 0.2% of the jobs, and 70% of the core-hours."""
    base = {"workload.trace": data / "slurm/xdmod_phillips.sacct", "scheduler.dispatch": "easy"}
    tune = fewest_cores([1], constraints={"p90_delay": {"max": "2h"}})["tune"]
    tune["search"] = {"datacenter.server.cpu": [4, 340]}
    with in_process():
        result, _ = searched({"base": base, "tune": tune}, tmp_path)
    assert (result.best.datacenter.server.cpu, result.is_confirmed) == (64, True)
