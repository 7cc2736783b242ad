"""A sweep's percentiles and groups, against NumPy and Polars on the tables of single runs."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

import gpuacs
from gpuacs.backends import cpu, gpu
from gpuacs.inputs import Inputs
from gpuacs.results.distributions import TAIL_LEVELS
from gpuacs.scenario.sources import as_scenario
from pipeline.execution.runner import BatchRunner
from pipeline.store.groups import groups_column
from pipeline.study.model import read_study
from tests.pipeline.store.folders import jobs_in, sweep, table
from tests.pipeline.sweeping import TINY, untracked, without_ray

DELAY = col("start") - col("submit")
RECORDED = col("recorded_start") - col("submit")
DISPATCHES = ["strict", "easy"]
SIZES = ["1", "2", "3-4", "3-4", "5-8", "5-8", "5-8", "5-8", "9-16"]


@pytest.fixture
def log(tmp_path):
    """A log of 60 users, whose jobs of 9 cores are too large. Some have no recorded start."""
    random, count = np.random.default_rng(1), 600
    submit, runtime = np.sort(random.integers(0, 9000, count)), random.integers(1, 60, count)
    recorded = pl.Series(submit + random.integers(0, 500, count)).scatter(range(0, count, 7), None)
    jobs = {"submit": submit, "runtime": runtime, "cpu": random.integers(1, 10, count)}
    jobs |= {"user": [f"u{n}" for n in random.integers(0, 60, count)], "recorded_start": recorded}
    jobs["partition"] = random.choice(np.array(["long", "short", None]), count).tolist()
    pl.DataFrame(jobs).write_csv(tmp_path / "log.csv")
    pool = {"topology": "pool", "server": {"cpu": 8}}
    return {"datacenter": pool, "workload.trace": str(tmp_path / "log.csv")}


def jobs_of(scenario):
    result = gpuacs.simulate(scenario)
    cores = result.containers.group_by("request").agg(cores=col("cpu_min").sum())
    return result.requests.join(cores, "request")


def delays_of(scenario):
    return gpuacs.simulate(scenario).requests.select(DELAY).drop_nulls().to_series().to_numpy()


def expected_groups(jobs, by):
    commonest = jobs["user"].value_counts().sort("count", "user", descending=[True, False])
    group = {
        "size": col("cores").replace_strict(range(1, 10), SIZES),
        "user": pl.when(col("user").is_in(commonest["user"][:50].implode()))
        .then("user")
        .otherwise(pl.lit("(others)")),
        "partition": col("partition").fill_null("(none)"),
    }[by]
    recorded = RECORDED.filter(col("start").is_not_null())
    slowdown = (col("finish") - col("submit")) / (col("finish") - col("start")).clip(10)
    return jobs.group_by(group=group).agg(
        requests=pl.len(),
        accepted=col("start").count(),
        mean_delay=DELAY.mean(),
        p95_delay=DELAY.quantile(0.95, "linear"),
        max_delay=DELAY.max(),
        mean_bounded_slowdown=slowdown.clip(1).mean(),
        recorded_mean_delay=recorded.mean(),
        recorded_p95_delay=recorded.quantile(0.95, "linear"),
    )


def assert_same_groups(found, expected):
    found, expected = found[expected.columns].sort("group"), expected.sort("group")
    assert_frame_equal(found, expected, check_dtypes=False, rel_tol=1e-12)


def test_groups_are_those_of_the_runs_own_tables_and_survive_the_loss_of_the_parts(log, tmp_path):
    study, folder = {"base": log, "grid": {"scheduler.dispatch": DISPATCHES}}, tmp_path / "sweep"
    _, runs = sweep(study, folder)
    groups = table(folder / "groups.parquet")
    for dispatch, recorded in zip(DISPATCHES, runs["recorded_mean_delay"], strict=True):
        jobs = jobs_of(log | {"scheduler.dispatch": dispatch})
        own = groups.filter(configuration=f"dispatch={dispatch}")
        for by in ("size", "user", "partition"):
            assert_same_groups(own.filter(by=by), expected_groups(jobs, by))
        assert recorded == pytest.approx(jobs.drop_nulls("start").select(RECORDED.mean()).item())
    assert own["group"].to_list()[:5] == ["1", "2", "3-4", "5-8", "9-16"]
    assert own.filter(by="user")["group"][50] == "(others)"
    assert "groups.parquet" in json.loads((folder / "checksums.json").read_text())["files"]
    shutil.rmtree(folder / "parts")
    assert sweep(study, folder)[0] == 0
    assert table(folder / "groups.parquet").equals(groups)


def test_the_means_of_groups_are_over_the_jobs_of_all_repetitions(log, tmp_path):
    base = log | {"workload.deadline_factor": [1, 3]}
    assert sweep({"base": base, "repetitions": 2}, tmp_path / "sweep")[0] == 2
    both = pl.concat(jobs_of(base | {"seed": seed}) for seed in (1, 2))
    expected = expected_groups(both, "size").drop("p95_delay", "recorded_p95_delay")
    found = table(tmp_path / "sweep/groups.parquet").filter(by="size")
    assert_same_groups(found, expected.with_columns(col("requests", "accepted") / 2))


@pytest.mark.parametrize("is_generated", [False, True])
def test_any_percentile_is_exact_and_only_one_that_is_not_stored_is_run_again(
    log, tmp_path, is_generated
):
    base = TINY | {"workload.requests": 600, "workload.arrival_window": 5} if is_generated else log
    delays, folder = delays_of(base), tmp_path / "sweep"
    assert len(set(delays)) > 5
    for percent, missing, error in ((97.5, 1, 1e-14), (75, 0, 1e-7), (99.5, 0, 1e-7), (2.5, 1, 0)):
        done, runs = sweep({"base": base, "metric": (name := f"p{percent}_delay")}, folder)
        assert done == missing
        assert runs[name].item() == pytest.approx(np.percentile(delays, percent), rel=error)
        assert table(folder / "summary.parquet")[f"{name}_mean"].item() == runs[name].item()
    stored = table(folder / "distributions.parquet")["delay_tail"].item().to_list()
    assert stored == pytest.approx(np.quantile(delays, TAIL_LEVELS), rel=1e-7)
    assert table(folder / "groups.parquet").is_empty() == is_generated
    assert (runs["recorded_mean_delay"].item() is None) == is_generated


@pytest.mark.parametrize("name", ["p101_delay", "p99.50_delay", "p099_delay", "p99,5_delay"])
def test_a_percentile_has_one_spelling(name):
    with pytest.raises(gpuacs.InputError, match=r"metric: .* is not a percentile.* p99\.5_delay"):
        read_study({"metric": name}, [])


def test_a_replay_is_simulated_once_and_still_has_a_row_for_each_seed(tmp_path, caplog):
    caplog.set_level("INFO", "gpuacs")
    grid = {"scheduler.placement": ["first_fit", "random"]}
    study, folder = {"base": jobs_in(tmp_path), "grid": grid, "repetitions": 3}, tmp_path / "sweep"
    with untracked(study, folder) as session:
        assert without_ray(session) == session.study.simulations == 1 + 3
        runs, summary = (result := session.run()).runs, result.summary
        assert session.run_index.runs_of(0).equals(runs[:3].drop("configuration", "variant", *grid))
    assert "“placement=first_fit” gives the same result for every seed" in caplog.text
    assert (runs["seed"].to_list(), runs["run_id"].n_unique()) == ([1, 2, 3] * 2, 6)
    assert runs["total_delay"].to_list() == [40] * 6
    assert runs["engine_seconds"].is_null().to_list() == [False, True, True, False, False, False]
    third = study["base"] | {"scheduler.placement": "first_fit", "seed": 3}
    assert runs["input_hash"][2] == gpuacs.simulate(third).summary["input_hash"]
    assert summary["exact"].to_list() == [True, False]
    manifest = json.loads((folder / "sweep.json").read_text())
    assert manifest["exact"] == ["placement=first_fit"]
    assert manifest["sources"]["workload"] == ["jobs.csv"]
    assert sweep(study, folder, "repetitions=4")[0] == 1
    assert not (folder / "earlier").exists()
    assert sweep(study, folder, "metric=engine_seconds")[0] == 2  # times do differ


def test_a_gpus_batches_keep_groups_and_percentiles_when_split_or_run_again(log, monkeypatch):
    batches = []

    def run_batch(batch, *options):
        batches.append(len(batch))
        return cpu.run_batch(batch, *options)

    monkeypatch.setattr("gpuacs.build.world.FIRST_GUESS_STEPS", 8)  # too few for reserve
    monkeypatch.setattr(gpu, "run_batch", run_batch)
    monkeypatch.setattr(gpu, "prepare_for_batch", lambda _: [])
    monkeypatch.setattr(gpu, "free_bytes", lambda: 2**30)
    settings = [log | {"scheduler.dispatch": each} for each in ("easy", "reserve")]
    scenarios = [as_scenario(each) for each in (TINY, *settings)]
    for host_bytes, first_batch in ((2**30, 3), (1, 1)):
        batches.clear()
        worker = BatchRunner(Inputs.read(scenarios), None, True, host_bytes, (97.5,))
        generated, *outcomes = worker.run(scenarios)[0]
        assert (batches[0], generated.groups) == (first_batch, None)
        assert sum(batches) > 3
        for outcome, each in zip(outcomes, settings, strict=True):
            expected = [97.5, np.percentile(delays_of(each), 97.5)]
            assert np.frombuffer(outcome.asked).tolist() == pytest.approx(expected)
            groups = groups_column([outcome.groups])[0].struct.unnest().filter(by="user")
            assert_same_groups(groups, expected_groups(jobs_of(each), "user"))


def test_a_results_ranking_is_its_own_after_another_study_has_taken_its_folder(tmp_path):
    study = {"base": jobs_in(tmp_path), "grid": {"datacenter.server.cpu": [1, 2]}}
    with untracked(study | {"metric": "p75_delay"}, tmp_path / "sweep") as session:
        without_ray(session)
        result = session.run()
    sweep(study, tmp_path / "sweep", "datacenter.server.cpu=3")
    ranking = dict(result.comparison["configuration", "p75_delay"].rows())
    assert ranking == {"cpu=1": 20, "cpu=2": 5}  # of the delays (0, 10, 30) and (0, 0, 10)
    assert "cpu=2" in result._repr_html_()
