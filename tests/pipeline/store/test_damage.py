"""One flipped bit in a stored file is named, and never used."""

import shutil

import pytest

import gpuacs
from pipeline.report.writing import write_report
from pipeline.store.folder import SWEEP_FORMAT
from tests.pipeline.store.folders import (
    contents,
    flip_a_bit,
    jobs_in,
    search_of,
    sweep,
    table,
    tune,
)
from tests.pipeline.sweeping import TINY, but_for_timings

STUDY = {"base": TINY, "grid": {"scheduler.queue": ["fcfs", "spf"]}, "repetitions": 2}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    gpuacs.simulate(TINY).save(folder / "run")
    sweep(STUDY, folder / "sweep")
    tune(search_of(jobs_in(folder)), folder / "tune")
    return folder


@pytest.mark.parametrize("kind", ["run", "sweep", "tune"])
def test_check_and_report_name_any_damaged_file(sound, tmp_path, check, no_plots, caplog, kind):
    assert check(sound / kind)[0] == 0
    for number, name in enumerate(contents(sound / kind)):
        folder = shutil.copytree(sound / kind, tmp_path / str(number))
        flip_a_bit(folder / name)
        try:
            status, said = check(folder)
            assert (status, f"{name}: is damaged" in said) == (1, True)
        except gpuacs.InputError as unreadable:
            assert name in str(unreadable)
        try:
            write_report(folder)
            assert f"{folder / name}: is damaged" in caplog.text
            assert name not in ("runs.parquet", "requests.parquet", "summary.json", "sweep.json")
        except gpuacs.InputError as refusal:
            assert f"{name}: is damaged" in str(refusal)


def test_a_manifest_cannot_pass_for_an_older_one_without_checksums(sound, tmp_path, check):
    manifest = shutil.copytree(sound / "sweep", tmp_path / "out") / "sweep.json"
    manifest.write_text(manifest.read_text().replace(str(SWEEP_FORMAT), "2", 1))
    assert '"format_version": 2' in manifest.read_text()
    assert check(manifest.parent)[0] == 1


def test_without_its_checksums_a_result_fails_check_and_is_reported_as_it_is(
    sound, tmp_path, check, no_plots, caplog
):
    (shutil.copytree(sound / "run", tmp_path / "out") / "checksums.json").unlink()
    status, said = check(tmp_path / "out")
    assert (status, "checksums.json: is missing" in said) == (1, True)
    write_report(tmp_path / "out")
    assert "checksums.json: is missing" in caplog.text


def test_a_damaged_part_never_reaches_the_tables(sound, tmp_path, caplog):
    """Most flipped bits leave a Parquet file readable."""
    good = contents(sound / "sweep")
    for at in range(100, 2500, 400):
        folder = shutil.copytree(sound / "sweep", tmp_path / str(at))
        flip_a_bit(part := min(folder.glob("parts/*")), at)
        assert sweep(STUDY, folder)[0] == 0
        assert f"{part} is damaged" in caplog.text
        assert (folder / "runs.parquet").read_bytes() == good["runs.parquet"]
        assert (folder / "distributions.parquet").read_bytes() == good["distributions.parquet"]


@pytest.mark.parametrize("name", ["runs.parquet", "distributions.parquet", "checksums.json"])
def test_runs_are_done_again_if_both_their_part_and_the_tables_are_damaged(
    sound, tmp_path, check, name
):
    folder = shutil.copytree(sound / "sweep", tmp_path / "out")
    for path in (min(folder.glob("parts/*")), folder / name):
        flip_a_bit(path)
    done, runs = sweep(STUDY, folder)
    assert (done, check(folder)[0]) == (1, 0)
    assert but_for_timings(runs) == but_for_timings(table(sound / "sweep/runs.parquet"))


@pytest.mark.parametrize("name", ["sweep.json", "runs.parquet", "summary.csv", "study.yaml"])
def test_a_sweep_mends_its_tables_from_the_parts_and_keeps_what_it_found(sound, tmp_path, name):
    folder = shutil.copytree(sound / "sweep", tmp_path / "out")
    (folder / name).write_text("damaged, or the user's own")
    assert sweep(STUDY, folder)[0] == 0
    assert contents(sound / "sweep").items() < contents(folder).items()
    assert (folder / "earlier/1" / name).read_text() == "damaged, or the user's own"


def test_a_journal_with_another_valid_point_is_not_followed(sound, tmp_path, caplog):
    folder = shutil.copytree(sound / "tune", tmp_path / "out")
    (journal,) = folder.glob("parts/search-*.jsonl")
    flip_a_bit(journal, journal.read_text().index("[[") + 2)
    trials = tune(search_of(jobs_in(sound)), folder).trials
    assert f"{journal} is damaged" in caplog.text
    assert trials.equals(table(sound / "tune/trials.parquet"))
