"""The tables and plots that a report writes beside itself, for use elsewhere.

Users edit such files, and may have their own of the same names. So a file is replaced or removed
only while it has a checksum that is recorded here. The caller must hold the folder's write lock.
"""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gpuacs.storage.atomic import write_atomically
from gpuacs.storage.checksums import of_bytes, of_file

log = logging.getLogger("gpuacs")

EXPORTS = ".exports.json"  # pairs of a file's name and its checksum


def unchanged_exports(folder: Path) -> dict[str, str]:
    """Return the checksum of each file that gpuacs exported, and that is still as it was."""
    try:
        pairs = [
            (str(name), str(sum_)) for name, sum_ in json.loads((folder / EXPORTS).read_bytes())
        ]
    except (OSError, ValueError, TypeError, RecursionError):
        return {}
    within = folder.resolve()
    return {
        name: checksum
        for name, checksum in pairs
        if (folder / name).resolve().is_relative_to(within) and of_file(folder / name) == checksum
    }


def obstacle(folder: Path, name: str, checksum: str) -> Path | None:
    """Return the user's file that is in the way of an export, if there is one."""
    path = folder / name
    if path.parent != folder and (path.parent.is_symlink() or path.parent.is_file()):
        return path.parent
    return path if path.is_symlink() or (path.exists() and of_file(path) != checksum) else None


def replace_exports(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the folder's exports with these. A name may have a folder, as in plots/a.svg."""
    earlier, new = unchanged_exports(folder), {n: of_bytes(files[n]) for n in files}
    blocked = {n: path for n in new if n not in earlier and (path := obstacle(folder, n, new[n]))}
    for path in dict.fromkeys(blocked.values()):
        log.warning("%s is not as gpuacs wrote it, so it is kept. Move it to get a new one.", path)
    new = {name: checksum for name, checksum in new.items() if name not in blocked}
    if new:  # first both lists, so that after a kill every file is still known to be ours
        write_atomically(folder / EXPORTS, json.dumps([*earlier.items(), *new.items()]).encode())
    for name in new:
        write_atomically(folder / name, files[name])
    for path in (folder / name for name in earlier if name not in new):
        path.unlink(missing_ok=True)
        with suppress(OSError):  # it has other files
            path.parent.rmdir()
    if new:
        write_atomically(folder / EXPORTS, json.dumps([*new.items()]).encode())
    elif earlier:
        (folder / EXPORTS).unlink()
