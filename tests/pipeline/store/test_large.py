"""What keeps a large sweep small and quick, shown on a few runs."""

import polars as pl
import pytest

from pipeline.store import parts
from pipeline.sweeping import SweepRunner
from tests.pipeline.store.folders import contents, jobs_in, sweep, table
from tests.pipeline.sweeping import TINY, untracked, without_ray

# Only the second has total times, and its runs are done in another order than the tables'.
MIXED = {
    "base": TINY,
    "variants": {"plain": {}, "slowed": {"interference": {}}, "same": {}},
    "grid": {"scheduler.queue": ["fcfs", "spf"]},
    "repetitions": 3,
}


def test_tables_written_in_pieces_hold_each_runs_own_distributions(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.store.rows.PART_ROWS", 4)
    monkeypatch.setattr("pipeline.store.rows.SPOOL_BYTES", 1)
    monkeypatch.setattr("pipeline.store.folder.GROUP_ROWS", 5)
    _, runs = sweep(MIXED, tmp_path)
    stored = pl.concat(map(table, tmp_path.glob("parts/*")))
    expected = runs.select("run_id").join(stored, "run_id", maintain_order="left")
    found = table(tmp_path / "distributions.parquet")
    for name in ("delay", "cpu_footprint", "total_time", "delay_tail"):
        assert found[name].to_list() == expected[f"{name}_percentiles"].to_list()
    assert found["total_time"].is_not_null().to_list() == [False] * 6 + [True] * 6 + [False] * 6
    assert table(tmp_path / "runs.parquet").equals(runs)
    assert runs["utility"].equals(expected["utility"])


def test_a_merge_makes_no_part_too_large_to_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 4)
    with untracked(MIXED, tmp_path) as session:
        assert without_ray(session) == 12
        session.parts.merge()
    assert [len(table(path)) for path in sorted(tmp_path.glob("parts/*"))] == [3, 4, 4, 1]


def repeat(study, folder, *settings):
    """Sweep where no run is missing. Returns whether it had to look at the runs, and its result."""
    with untracked(study, folder, *settings) as session:
        result = session.run()
    return not session.was_finished, result


def test_a_finished_sweep_is_repeated_without_looking_at_its_runs(tmp_path, monkeypatch):
    study = {"base": jobs_in(tmp_path), "repetitions": 2}
    with untracked(study, tmp_path / "out") as session:
        without_ray(session)
        first = session.run()
    before = contents(tmp_path / "out")
    monkeypatch.delattr(SweepRunner, "run_index")
    _, again = repeat(study, tmp_path / "out")
    for name in ("runs", "summary", "groups", "comparison"):
        assert getattr(again, name).equals(getattr(first, name))
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("setting", ["name=other", "metric=utility", "repetitions=1"])
def test_a_changed_study_gets_its_own_tables_and_so_does_the_first_again(tmp_path, setting):
    study = {"base": TINY, "repetitions": 2}
    _, runs = sweep(study, tmp_path)
    assert repeat(study, tmp_path, setting)[0]
    has_looked, result = repeat(study, tmp_path)
    assert has_looked
    assert result.runs.equals(runs)
    assert not repeat(study, tmp_path)[0]
