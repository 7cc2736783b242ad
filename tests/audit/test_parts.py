"""A large run is audited in parts, with the findings of an audit of the whole."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gpuacs
from gpuacs.audit import capacity, checks, parts
from gpuacs.audit.checks import OF_ONE_REQUEST, audit, audit_files, audit_in_parts
from gpuacs.audit.files import StoredFiles, read
from tests.audit.damage import changed, edited
from tests.audit.test_corruptions import EDITS
from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def tiny_parts(monkeypatch):
    monkeypatch.setattr(parts, "ROWS_AT_ONCE", 8)


def in_parts(files):
    scans = {name: table.lazy() for name, table in files.tables.items()}
    return audit_in_parts(StoredFiles(Path(), files.summary, scans))


def test_a_saved_run_is_audited_without_reading_its_tables_whole(monkeypatch, tmp_path):
    server = {"gpu": 2, "power": {"idle": 100, "peak": 300}}
    workload = {"requests": 300, "arrival_window": 20}
    scenario = {"datacenter": {"k": 4, "server": server}, "workload": workload, "energy.price": 1}
    gpuacs.simulate(scenario).save(folder := tmp_path / "a [b] *")
    whole = audit_files(read(folder))
    monkeypatch.setattr(parts, "ROWS_AT_ONCE", 900)
    monkeypatch.setattr(capacity, "HOLDINGS_IN_MEMORY", 500)
    monkeypatch.setattr(capacity, "HOLDINGS_AT_ONCE", 200)
    monkeypatch.delattr(checks, "audit_files")
    assert audit(folder) == whole
    assert whole.violations == 0


def test_a_released_run_with_several_row_groups_is_audited_in_parts(monkeypatch, tmp_path):
    shutil.copytree(ROOT / "tests/pipeline/store/released/run_4", folder := tmp_path / "run")
    requests = pl.read_parquet((folder / "requests.parquet").read_bytes())
    requests.write_parquet(folder / "requests.parquet", row_group_size=7)
    whole = audit_files(read(folder))
    monkeypatch.setattr(parts, "ROWS_AT_ONCE", whole.rows["containers"])
    monkeypatch.delattr(checks, "audit_files")
    assert audit(folder) == whole
    assert whole.violations == 0


@pytest.mark.parametrize(
    ("check", "edit"), [(check, edit) for check, edits in EDITS.items() for edit in edits]
)
def test_no_corruption_passes_in_parts(files, check, edit):
    table, where, values, _ = edit
    found = in_parts(damaged := edited(files, table, where, **values))
    if check in OF_ONE_REQUEST:
        assert found is None
    else:
        assert found in (None, audit_files(damaged))


@pytest.mark.parametrize(("table", "column"), [("servers", "cpu"), ("network", "bandwidth_mbps")])
def test_an_overload_is_found_from_what_is_kept_of_the_parts(files, table, column):
    damaged = changed(files, table, lambda rows: rows.with_columns(pl.col(column) / 2))
    assert in_parts(damaged) == audit_files(damaged)
    assert next(each.count for each in in_parts(damaged).findings if each.check == table)


def test_rows_in_another_order_are_left_to_the_audit_of_the_whole(files):
    assert in_parts(files) == audit_files(files)
    assert in_parts(changed(files, "links", pl.DataFrame.reverse)) is None


@pytest.mark.parametrize("largest", [7, 2**62])
def test_keys_are_sorted_whether_or_not_their_places_fit_beside_them(largest):
    keys, places = capacity.in_order(np.array([largest, 0, 3]))
    assert (keys.tolist(), places.tolist()) == ([0, 3, largest], [1, 2, 0])
