"""A run's identity covers what a user's queue order computed."""

import polars as pl
import pytest

import gpuacs
from gpuacs.inputs import Inputs
from tests.pipeline.store.folders import (
    LONGEST_FIRST,
    SHORTEST_FIRST,
    jobs_in,
    search_of,
    sweep,
    tune,
)
from tests.pipeline.sweeping import untracked, without_ray

READS = """\
from pathlib import Path

def order(requests):
    return int((Path(__file__).parent / "sign.txt").read_text()) * requests["walltime"]
"""
DRAWS = """\
import numpy as np

def order(requests):
    return np.random.default_rng().random(len(requests))
"""


@pytest.fixture
def reading(tmp_path):
    """A scenario whose order is by walltime, times the sign in a file."""
    (tmp_path / "mine.py").write_text(READS)
    (tmp_path / "sign.txt").write_text("1")
    return jobs_in(tmp_path, f"{tmp_path / 'mine.py'}:order")


@pytest.mark.parametrize("model", [{}, {"scheduler.placement": "round_robin"}], ids=str)
def test_an_order_that_reads_a_file_has_a_hash_for_each_order(reading, tmp_path, model):
    found = []
    for sign in (1, -1, 5):
        (tmp_path / "sign.txt").write_text(str(sign))
        found.append(gpuacs.simulate(reading | model).summary)
    assert [each["total_delay"] for each in found] == [40, 100, 40]
    assert found[0]["input_hash"] == found[2]["input_hash"] != found[1]["input_hash"]


def test_random_orders_share_a_hash_exactly_when_they_share_a_schedule(tmp_path):
    (tmp_path / "mine.py").write_text(DRAWS)
    results = gpuacs.simulate_many([jobs_in(tmp_path, f"{tmp_path / 'mine.py'}:order")] * 40)
    pairs = {(each.summary["input_hash"], tuple(each.requests["start"])) for each in results}
    assert 1 < len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs}) <= 6


def test_a_sweep_reuses_only_the_runs_of_the_order_that_it_gets_now(reading, tmp_path):
    def with_sign(sign):
        (tmp_path / "sign.txt").write_text(sign)
        done, runs = sweep({"base": reading, "repetitions": 2}, tmp_path / "out")
        return done, runs["total_delay"].unique().item()

    assert with_sign("1") == (2, SHORTEST_FIRST)
    assert with_sign("-1") == (2, LONGEST_FIRST)
    assert with_sign("2") == (0, SHORTEST_FIRST)


def test_a_run_is_stored_under_the_order_that_its_worker_got(reading, tmp_path):
    with untracked({"base": reading}, tmp_path / "out") as session:
        (tmp_path / "sign.txt").write_text("-1")
        without_ray(session)
        (tmp_path / "sign.txt").write_text("1")
        assert session.run().runs["total_delay"].item() == LONGEST_FIRST
    done, runs = sweep({"base": reading}, tmp_path / "out")
    assert (done, runs["total_delay"].item()) == (1, SHORTEST_FIRST)


def test_an_order_that_fails_fails_only_its_runs(reading, tmp_path):
    study = {"base": reading, "variants": {"mine": {}, "plain": {"scheduler.queue": "spf"}}}
    sweep(study, tmp_path / "out")
    (tmp_path / "sign.txt").unlink()
    done, runs = sweep(study, tmp_path / "out")
    assert (done, runs["status"].to_list()) == (1, ["failed", "ok"])
    assert "mine.py:4: FileNotFoundError" in runs["error"][0]


def test_a_seeded_generator_gives_the_same_order_whatever_ran_before(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\nrng = np.random.default_rng(1)\n"
        "def order(requests):\n    return rng.random(len(requests))\n"
    )
    base = {"datacenter.k": 2, "workload.requests": 50}
    study = {"base": base | {"scheduler.queue": f"{tmp_path / 'mine.py'}:order"}, "repetitions": 3}
    assert [sweep(study, tmp_path / "out")[0] for _ in range(2)] == [3, 0]


@pytest.mark.parametrize("queue", ["spf", pl.col("walltime")], ids=["built_in", "own"])
def test_the_driver_of_a_new_sweep_builds_no_workload(tmp_path, monkeypatch, queue):
    monkeypatch.setattr(Inputs, "requests", lambda *_: 1 / 0)
    with untracked({"base": {"scheduler.queue": queue}, "repetitions": 3}, tmp_path) as session:
        assert len(session.run_index.missing()) == 3


def test_stored_settings_refuse_to_give_another_order(reading, tmp_path):
    gpuacs.simulate(reading).save(tmp_path / "run")
    sweep({"base": reading}, tmp_path / "sweep")
    tune(search_of(reading), tmp_path / "tune")
    repeats = (
        lambda: gpuacs.simulate(tmp_path / "run/scenario.yaml").summary["total_delay"],
        lambda: sweep(tmp_path / "sweep/study.yaml", tmp_path / "again")[1]["total_delay"].item(),
        lambda: gpuacs.simulate(tmp_path / "tune/best.yaml").summary["total_delay"],
    )
    assert [repeat() for repeat in repeats] == [SHORTEST_FIRST] * 3
    (tmp_path / "sign.txt").write_text("-1")
    for repeat in repeats:
        with pytest.raises(gpuacs.InputError, match="gives another order than it gave"):
            repeat()
