"""A file appears whole or not at all."""

import errno

import pytest

from gpuacs.storage.atomic import DiskFullError, write_atomically


def failing(number):
    def fail(*_):
        raise OSError(number, "the system's own words")

    return fail


def test_a_disk_that_proves_full_on_flushing_leaves_the_earlier_file(tmp_path, monkeypatch):
    write_atomically(path := tmp_path / "new" / "file", b"first")
    write_atomically(path, b"second")
    monkeypatch.setattr("os.fsync", failing(errno.EDQUOT))
    with pytest.raises(DiskFullError, match="new: cannot be written: the system's own words"):
        write_atomically(path, b"third")
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"second")


@pytest.mark.parametrize("has_links", [True, False])
def test_without_overwrite_the_first_writer_wins(tmp_path, monkeypatch, has_links):
    if not has_links:
        monkeypatch.setattr("os.link", failing(errno.EPERM))
    for content in (b"first", b"second"):
        write_atomically(path := tmp_path / "file", content, overwrite=False)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"first")
