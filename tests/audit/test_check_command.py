"""`gpuacs check`, and the folders that it refuses."""

import json

import polars as pl
import pytest

import gpuacs
from gpuacs.audit.checks import CHECKS, audit
from gpuacs.audit.files import WATTS

CLAIMS = [name for name, check in CHECKS.items() if not check.needs]


@pytest.fixture
def folder(result, tmp_path):
    result.save(tmp_path / "out")
    return tmp_path / "out"


def rewrite(path, change):
    change(pl.read_parquet(path)).write_parquet(path)


def test_a_sound_result_lists_its_checks_even_in_a_folder_named_like_a_pattern(
    cli, result, tmp_path
):
    result.save(tmp_path / "run[12]*?")
    lines = cli("check", "run[12]*?").stdout.splitlines()
    assert lines[0] == "run[12]*?: 4 requests, 9 containers, 5 links, 16 servers, 48 physical links"
    checks = [line.split()[:2] for line in lines[2:-2] if "is unchecked" not in line]
    assert checks == [["ok", check] for check in CLAIMS]
    assert lines[-1] == "The result is sound."


def test_many_violations_give_a_short_report_and_status_1(cli, tmp_path):
    gpuacs.simulate({"datacenter.k": 4, "workload.requests": 500}).save(tmp_path / "out")
    rewrite(tmp_path / "out/containers.parquet", lambda rows: rows.with_columns(gpu=None))
    lines = cli("check", "out", status=1).stdout.splitlines()
    assert [line.split()[0] for line in lines[2:-2]] == [
        *("FAILED", *["-"] * 10, "and"),
        *["skipped"] * (len(CLAIMS) - 1),
    ]
    assert lines[13].strip() == "and 1,990 more"
    assert lines[-1] == "The result is not sound: 2,000 violations."


def test_a_missing_folder_gives_status_2(cli):
    assert cli("check", "nowhere", status=2).stderr.startswith("nowhere: there is no such folder")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("summary.json", None, "is not a run's result, since it has no summary.json"),
        ("summary.json", b"{", "summary.json: is not valid JSON"),
        ("summary.json", b"\xff\xfe\xfd", "summary.json: is not valid JSON"),
        ("summary.json", b"[]", "summary.json: was not written by gpuacs"),
        ("links.parquet", None, "links.parquet: No such file"),
        ("links.parquet", b"", "links.parquet: cannot be read as a Parquet table"),
        ("links.parquet", b"PAR1 cut short", "links.parquet: cannot be read as a Parquet table"),
    ],
)
def test_a_missing_or_damaged_file_is_bad_input(folder, name, content, words):
    (folder / name).unlink()
    if content is not None:
        (folder / name).write_bytes(content)
    with pytest.raises(gpuacs.InputError, match=words):
        audit(folder)


@pytest.mark.parametrize(
    ("version", "words"), [(99, "has format_version 99, .* Upgrade"), ("1", '"1" is not a version')]
)
def test_an_unknown_format_is_bad_input(folder, result, version, words):
    (folder / "summary.json").write_text(json.dumps(result.summary | {"format_version": version}))
    with pytest.raises(gpuacs.InputError, match=words):
        audit(folder)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.drop("path"), 'has no column "path"'),
        (lambda rows: rows.with_columns(path=1), 'column "path" holds Int32, not paths'),
        (lambda rows: rows.with_columns(bandwidth_mbps="source"), "holds String, not numbers"),
    ],
)
def test_a_table_of_another_shape_is_bad_input(folder, change, words):
    rewrite(folder / "links.parquet", change)
    with pytest.raises(gpuacs.InputError, match=words):
        audit(folder)


def test_a_file_or_a_sweep_is_told_apart_from_a_run(tmp_path):
    (tmp_path / "sweep.json").write_text("{}")
    with pytest.raises(gpuacs.InputError, match=r"holds a sweep.*gpuacs run"):
        audit(tmp_path)
    with pytest.raises(gpuacs.InputError, match="is a file, not a folder"):
        audit(tmp_path / "sweep.json")


def test_tables_with_other_widths_and_extra_columns_pass(folder):
    narrow = {"server": pl.UInt8, "cpu": pl.Int16, "request": pl.Categorical}
    rewrite(folder / "containers.parquet", lambda rows: rows.cast(narrow).with_columns(note=1))
    rewrite(folder / "links.parquet", lambda rows: rows.cast({"path": pl.List(pl.Int32)}))
    assert audit(folder).violations == 0


def test_columns_named_like_those_of_other_features_are_ignored(folder):
    others = {"vms": pl.lit("many"), "profile_runtime": -1, "finish_order": 0, "row": 7}
    rewrite(folder / "requests.parquet", lambda rows: rows.with_columns(**others))
    assert audit(folder).violations == 0


def test_an_unknown_metric_is_named_as_unchecked_and_is_no_fault(cli, folder, result):
    (folder / "summary.json").write_text(json.dumps(result.summary | {"mood": 0.5}))
    (folder / "checksums.json").unlink()
    assert audit(folder).violations == 0
    said = cli("check", "out", status=1).stdout.splitlines()  # for the lost checksums
    assert "skipped  metric    mood is unchecked, since the audit does not know it" in said


def test_a_result_that_lists_no_watts_says_that_its_energy_is_unchecked(folder):
    rewrite(folder / "servers.parquet", lambda rows: rows.drop(WATTS))
    outcome = audit(folder)
    assert outcome.violations == 0
    assert outcome.unchecked["energy_kwh"] == "servers.parquet has no watts"
