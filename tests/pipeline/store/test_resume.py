"""What a folder keeps, and which runs a later sweep in it does."""

import json
import shutil

import polars as pl
import pytest

from gpuacs import InputError
from gpuacs.storage.checksums import of_bytes
from pipeline.cli.terminal import RateEstimator
from pipeline.execution.runner import Outcome, timeout
from pipeline.report.writing import write_report
from pipeline.store import parts
from pipeline.store.folder import as_parquet
from tests.pipeline.sweeping import (
    TINY,
    but_for_timings,
    stored,
    undisturbed,
    untracked,
    without_ray,
)

STUDY = {"base": TINY, "grid": {"scheduler.queue": ["fcfs", "spf"]}, "repetitions": 3}


def sweep(folder, *settings, study=STUDY, **options):
    """How many runs it did, and its table."""
    with untracked(study, folder, *settings) as session:
        return without_ray(session, **options), session.run().runs


def test_a_wider_study_costs_only_its_new_runs_and_a_narrower_one_loses_none(tmp_path):
    done, first = sweep(tmp_path)
    assert done == 6
    wider = STUDY | {"grid": {"scheduler.queue": ["edf", "fcfs", "spf"], "datacenter.k": [4, 6]}}
    assert sweep(tmp_path, "repetitions=4", study=wider)[0] == 3 * 2 * 4 - 6
    assert sweep(tmp_path, "scheduler.queue=spf", "repetitions=1")[0] == 0
    assert stored(tmp_path / "runs.parquet")["configuration", "seed"].rows() == [("queue=spf", 1)]
    done, last = sweep(tmp_path)
    assert done == 0
    assert last.equals(first)


def test_a_stored_study_over_a_frame_opens_again(tmp_path):
    frame = pl.DataFrame({"submit": [0, 1], "runtime": [5, 5], "cpu": [1, 2]})
    sweep(tmp_path / "a", study={"base": {"datacenter.k": 4, "workload.trace": frame}})
    _, runs = sweep(tmp_path / "b", study=tmp_path / "a" / "study.yaml")
    assert runs["accepted", "makespan"].rows() == [(2, 6)]


def test_an_interrupted_sweep_goes_on_to_the_same_tables(tmp_path):
    with untracked(STUDY, tmp_path / "a") as session:
        without_ray(session, most=4)
    with pytest.raises(InputError, match="its sweep has not ended"):
        write_report(tmp_path / "a")
    (tmp_path / "a" / ".draft-12345678").mkdir()
    (draft := tmp_path / "a" / "parts" / ".draft-12345678").mkdir()
    (draft / "runs.parquet").write_text("half a part")
    done, runs = sweep(tmp_path / "a")
    assert done == 2
    assert but_for_timings(runs) == undisturbed(STUDY, tmp_path / "b")
    assert stored(tmp_path / "a/distributions.parquet").equals(
        stored(tmp_path / "b/distributions.parquet")
    )
    assert not list(tmp_path.rglob(".draft*"))


def test_an_edited_trace_is_run_again_and_a_moved_one_is_not(tmp_path):
    def with_trace(name, walltime):
        (tmp_path / name).write_text(
            f"requests: [{{walltime: {walltime}, containers: [{{cpu: 1}}]}}]"
        )
        done, runs = sweep(tmp_path / "out", study={"base": {"workload.trace": tmp_path / name}})
        return done, runs["makespan"].item()

    assert with_trace("a.yaml", 7) == (1, 7)
    assert with_trace("a.yaml", 8) == (1, 8)
    assert with_trace("b.yaml", 7) == (0, 7)


def test_a_new_model_serves_no_old_result(tmp_path, monkeypatch):
    sweep(tmp_path)
    monkeypatch.setattr("pipeline.store.tables.MODEL_VERSION", -1)
    assert sweep(tmp_path)[0] == 6


def test_configurations_that_ask_for_the_same_run_share_it(tmp_path):
    study = {"base": TINY, "variants": {"a": {}, "b": {"seed": 2}}, "repetitions": 2}
    done, runs = sweep(tmp_path, study=study)
    assert done == 3
    assert runs["variant", "seed"].rows() == [("a", 1), ("a", 2), ("b", 2), ("b", 3)]


def test_a_failure_is_tried_again_and_a_timeout_only_with_more_time(tmp_path):
    def alter(scenario, outcome):
        return {1: Outcome("failed", "MemoryError"), 2: timeout(60)}.get(scenario.seed, outcome)

    def again(*settings, **options):
        done, runs = sweep(tmp_path, *settings, **options)
        return done, runs["status"].to_list()[:3]

    assert again("time_limit=60", alter=alter) == (6, ["failed", "timeout", "ok"])
    assert again("time_limit=60") == (2, ["ok", "timeout", "ok"])
    assert again("time_limit=1us") == (0, ["ok", "timeout", "ok"])
    assert again("time_limit=61", alter=alter) == (2, ["ok", "timeout", "ok"])
    assert again() == (2, ["ok", "ok", "ok"])


def test_only_a_study_of_engine_time_minds_the_back_end(tmp_path):
    sweep(tmp_path)
    for settings, missing in (((), 0), (["metric=engine_seconds"], 6)):
        with untracked(STUDY, tmp_path, *settings, backend="gpu") as session:
            assert len(session.run_index.missing()) == missing


def test_parts_stay_few_and_a_merge_cut_short_harms_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MOST_SMALL", 4)
    _, runs = sweep(tmp_path)
    files = sorted((tmp_path / "parts").iterdir())
    assert [len(stored(path)) for path in files] == [4, 1, 1]
    shutil.copy(files[0], files[0].with_name(f"runs-000000001{files[0].name[14:]}"))
    assert sweep(tmp_path)[1].equals(runs)


def test_a_damaged_part_costs_only_its_runs_and_a_damaged_table_none(tmp_path, caplog):
    with untracked(STUDY, tmp_path) as session:
        without_ray(session, most=3)
    part = min((tmp_path / "parts").iterdir())
    part.write_bytes(part.read_bytes()[:-100])
    done, runs = sweep(tmp_path)
    assert done == 4
    assert f"{part.name} is damaged" in caplog.text
    (tmp_path / "runs.parquet").write_text("torn")
    assert sweep(tmp_path)[0] == 0
    assert stored(tmp_path / "runs.parquet").equals(runs)


def test_results_of_a_newer_format_are_refused_and_left_alone(tmp_path):
    _, runs = sweep(tmp_path)
    newer = as_parquet(pl.DataFrame({"other": [1]}), format_version="99")
    part = tmp_path / "parts" / f"runs-000000099-{of_bytes(newer)[:32]}.parquet"
    part.write_bytes(newer)
    with pytest.raises(InputError, match="has format 99, from a newer gpuacs"):
        sweep(tmp_path)
    assert part.read_bytes() == newer
    (tmp_path / "sweep.json").write_text(json.dumps({"format_version": 99, "gpuacs_version": "9"}))
    with pytest.raises(InputError, match="a newer gpuacs, in format 99"):
        sweep(tmp_path)
    assert stored(tmp_path / "runs.parquet").equals(runs)


def test_progress_has_the_rate_since_work_began_and_the_time_left():
    pace = RateEstimator()
    for now, done in ((0, 500), (30, 500), (40, 700), (50, 900)):
        pace.note(now, done)
    assert pace.text(50, 900, 2700) == ", 20 a second, 0:01:30 left"
    assert pace.text(3630, 900, 1100) == ", 400 an hour, 0:30:00 left"
