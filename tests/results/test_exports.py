"""A report's tables and plots are replaced, and a user's own files never are."""

import json

from gpuacs.storage.checksums import of_file
from pipeline.store.folder import sweep_folder
from tests.pipeline.store.folders import contents, jobs_in, sweep

FIRST = {"comparison.csv": b"1", "plots/a.svg": b"a", "plots/b.svg": b"b"}


def exported(folder):
    return {name: content for name, content in contents(folder).items() if name[0] != "."}


def test_exports_replace_the_earlier_ones_but_not_a_file_that_was_edited_or_added(tmp_path, caplog):
    sweep_folder(tmp_path).write_exports(FIRST)
    assert exported(tmp_path) == FIRST
    own = {"comparison.csv": b"edited", "plots/c.svg": b"mine"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    second = dict.fromkeys(["comparison.csv", "plots/a.svg", "plots/c.svg"], b"2")
    for _ in range(2):
        sweep_folder(tmp_path).write_exports(second)
        assert exported(tmp_path) == own | {"plots/a.svg": b"2"}
    assert "comparison.csv is not as gpuacs wrote it, so it is kept" in caplog.text


def test_a_users_file_named_plots_and_a_file_outside_the_folder_stay(tmp_path):
    (folder := tmp_path / "sweep").mkdir()
    for path in (folder / "plots", tmp_path / "outside"):
        path.write_bytes(b"mine")
    (folder / ".exports.json").write_text(json.dumps([["../outside", of_file(path)]]))
    sweep_folder(folder).write_exports(FIRST)
    assert exported(folder) == {"comparison.csv": b"1", "plots": b"mine"}
    assert path.exists()


def test_new_tables_remove_the_exports_of_the_old(tmp_path):
    study, folder = {"base": jobs_in(tmp_path)}, tmp_path / "sweep"
    sweep(study, folder)
    sweep_folder(folder).write_exports(FIRST)
    sweep(study, folder)
    assert FIRST.items() <= exported(folder).items()
    sweep(study, folder, "datacenter.server.cpu=2")
    assert not any((folder / name).exists() for name in ("comparison.csv", "plots"))
