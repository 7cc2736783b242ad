"""What a command does to the folder that it writes to."""

import errno
import itertools
import os
import resource
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

import gpuacs
import pipeline
from gpuacs.results.folder import damaged_files
from gpuacs.storage.atomic import drafting
from gpuacs.storage.urls import local_folder
from pipeline.report.writing import write_report
from tests.pipeline.searching import in_process, searched
from tests.pipeline.store.folders import (
    LONGEST_FIRST,
    contents,
    jobs_in,
    search_of,
    sweep,
    table,
    tune,
)
from tests.pipeline.sweeping import TINY, untracked, without_ray

STUDY = {"base": TINY, "repetitions": 2}


@pytest.fixture
def writers(tmp_path):
    return {
        "run": lambda folder: gpuacs.simulate(TINY).save(folder),
        "sweep": lambda folder: sweep(STUDY, folder),
        "tuning": lambda folder: tune(search_of(jobs_in(tmp_path)), folder),
    }


def test_one_kind_of_result_never_joins_another(writers, tmp_path):
    for first, write in writers.items():
        write(folder := tmp_path / first)
        before = contents(folder)
        for second in writers.keys() - {first}:
            with pytest.raises(gpuacs.InputError, match=f"a {first}, and cannot hold a {second}"):
                writers[second](folder)
        assert contents(folder) == before


def test_nor_does_it_join_one_that_has_not_ended(writers, tmp_path):
    with untracked(STUDY, tmp_path / "sweep") as session:
        with pytest.raises(gpuacs.InputError, match="a sweep has begun here"):
            writers["run"](tmp_path / "sweep")
        without_ray(session, most=1)
    with in_process(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        searched(search_of(jobs_in(tmp_path)), tmp_path / "tuning")
    for first, second in itertools.permutations(writers, 2):
        if first != "run":
            with pytest.raises(gpuacs.InputError, match=f"holds a {first}"):
                writers[second](tmp_path / first)


def test_a_second_tuning_keeps_the_first_whole(tmp_path, check, caplog):
    caplog.set_level("INFO", "gpuacs")
    study, out = search_of(jobs_in(tmp_path, -pl.col("walltime"))), tmp_path / "out"
    tune(study, out)
    first = {name: content for name, content in contents(out).items() if "parts" not in name}
    tune(study, out)
    assert not (out / "earlier").exists()
    assert tune(study, out, "tune.constraints={makespan: {max: 9}}").best is None
    assert f"The earlier results are now in {out / 'earlier/1'}" in caplog.text
    assert not (out / "best.yaml").exists()
    assert contents(out / "earlier/1") == first
    assert gpuacs.simulate(out / "earlier/1/best.yaml").summary["total_delay"] == LONGEST_FIRST
    assert check(out)[0] == check(out / "earlier/1")[0] == 0


def test_a_sweep_keeps_the_earlier_tables_unless_it_has_all_their_runs(tmp_path):
    for repetitions in (2, 3, 1, 1, 2):
        sweep(STUDY, tmp_path, f"repetitions={repetitions}")
    sweep(STUDY, tmp_path, "datacenter.k=2")
    kept = sorted(tmp_path.glob("earlier/*/runs.parquet"))
    assert [table(path)["seed"].to_list() for path in kept] == [[1, 2, 3], [1, 2]]


def test_a_run_takes_the_further_tables_of_an_earlier_one_away(tmp_path):
    gpuacs.simulate(TINY | {"interference": {}}).save(tmp_path / "out")
    for name in ("out", "fresh"):
        gpuacs.simulate(TINY).save(tmp_path / name)
    assert contents(tmp_path / "out").keys() == contents(tmp_path / "fresh").keys()


def test_a_users_own_checksums_are_never_replaced(tmp_path):
    (tmp_path / "checksums.json").write_text("{}")
    with pytest.raises(gpuacs.InputError, match=r"checksums\.json: would be overwritten"):
        gpuacs.simulate(TINY).save(tmp_path)


@pytest.mark.parametrize("url", ["gs://b", "file:///tmp/x", "ABFSS://a@b/c"])
def test_a_url_is_refused(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for out in (url, Path(url)):
        for write in (
            gpuacs.simulate(TINY).save,
            lambda out: pipeline.sweep(STUDY, out=out),
            lambda out: pipeline.tune(search_of(TINY), out=out),
        ):
            with pytest.raises(gpuacs.InputError, match="is a URL"):
                write(out)
    assert not list(tmp_path.iterdir())


def test_the_command_refuses_a_url_before_it_runs(cli, tmp_path):
    assert "is a URL" in cli("run", "--out", "gs://bucket/study", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_colon_alone_makes_no_url_and_a_tilde_is_the_home():
    for name in ("C:/results", "2024-05-01T10:30/a", "k:8", "runs/a:/b"):
        assert local_folder(name) == Path(name)
    assert local_folder("~/results") == Path.home() / "results"


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_without_room_the_earlier_result_stays_whole(tmp_path, monkeypatch, no_plots):
    monkeypatch.setattr("gpuacs.results.tables.CHUNK_ROWS", 100)
    search, result = search_of(jobs_in(tmp_path)), gpuacs.simulate(TINY | {"seed": 2})
    gpuacs.simulate(TINY).save(tmp_path / "run")
    write_report(tmp_path / "run")
    tune(search, tmp_path / "tuning")
    before = contents(tmp_path)
    for size, write in (
        (3000, lambda: result.save(tmp_path / "run")),
        (10, lambda: write_report(tmp_path / "run")),
        (30_000, lambda: tune(search, tmp_path / "tuning", "name=other")),
    ):
        with pytest.raises(OSError, match="cannot be written: File too") as caught:  # noqa: SIM117
            with files_limited_to(size):
                write()
        assert caught.value.errno == errno.EFBIG
        assert contents(tmp_path) == before


def test_a_full_disk_gives_a_message_and_status_1(cli, tmp_path):
    gpuacs.simulate(TINY).save(tmp_path / "before")
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=200k none disk && cp -r before disk/out && "$@"'
    mounted = ["unshare", "-rm", "sh", "-c", f"{script}; s=$?; cp -r disk/out after; exit $s", "-"]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], cwd=tmp_path).returncode:
        pytest.skip("no small disk can be mounted here")
    shutil.rmtree(tmp_path / "after")
    arguments = "run", "--set", "workload.requests=3000", "--out", "disk/out"
    said = cli(*arguments, status=1, through=mounted).stderr
    assert "disk/out: cannot be written: No space left on device" in said
    assert contents(tmp_path / "after") == contents(tmp_path / "before")


def test_every_writer_clears_away_what_a_killed_one_left(writers, tmp_path, no_plots):
    for kind, write in (*writers.items(), ("run", write_report)):
        (left := tmp_path / kind / ".draft-ab_45678").mkdir(parents=True)
        (left / "requests.parquet").write_text("half")
        (mine := tmp_path / kind / ".draft-of my paper").mkdir(exist_ok=True)
        write(tmp_path / kind)
        assert list((tmp_path / kind).glob(".draft*")) == [mine]


def test_the_draft_of_a_live_writer_is_waited_for(tmp_path):
    other = threading.Thread(target=gpuacs.simulate(TINY).save, args=[tmp_path])
    with drafting(tmp_path) as draft:
        other.start()
        other.join(0.2)
        assert list(tmp_path.iterdir()) == [draft]
    other.join()
    assert (tmp_path / "summary.json").exists()


@pytest.mark.parametrize("moves", [0, 1, 5])
def test_a_replacement_that_was_cut_short_is_finished(tmp_path, monkeypatch, no_plots, moves):
    sweep(STUDY, tmp_path)
    replace, made = os.replace, itertools.count()

    def dying(*paths):
        if next(made) == moves:
            raise KeyboardInterrupt
        replace(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("os.replace", dying)
        sweep(STUDY, tmp_path, "repetitions=1")
    write_report(tmp_path)
    for folder, runs in ((tmp_path, 1), (tmp_path / "earlier/1", 2)):
        assert (damaged_files(folder), len(table(folder / "runs.parquet"))) == ([], runs)
    assert not list(tmp_path.glob(".draft*"))
