from itertools import count

import pytest


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes to a new file, whose name tells nothing."""
    folders = count()

    def write(content, name="f"):
        (folder := tmp_path / str(next(folders))).mkdir()
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return write
