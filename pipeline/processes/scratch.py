"""Temporary folders and child processes that do not outlast their owner, even if it is killed."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.processes import reaper
from pipeline.store.lock import opened, take_lock


@dataclass(frozen=True)
class Scratch:
    path: Path

    @property
    def environment(self) -> dict[str, str]:
        """A process that is started with this ends with the folder, as do its own children."""
        return {
            reaper.MARK: str(self.path),
            "TMPDIR": str(self.path),
            "SPT_NOENV": "1",  # or Ray's processes overwrite their environment with their titles
        }


def owner_file(folder: Path) -> Path:
    """The owner holds a lock on it. Only its own machine can be sure to see that lock."""
    return folder / f".owner-{socket.gethostname()}"


def reap_abandoned(parent: Path, prefix: str) -> None:
    """Clear away this user's folders whose owner and reaper were both killed."""
    for folder in parent.glob(f"{prefix}*") if os.name == "posix" else ():
        with suppress(OSError):  # it has no owner's file, or its owner has the lock
            if folder.lstat().st_uid == os.getuid() and not folder.is_symlink():
                with owner_file(folder).open("r+b", buffering=0) as file:
                    is_abandoned = take_lock(file, wait=False)
                if is_abandoned:
                    reaper.reap(folder)


def start_reaper(folder: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", reaper.__file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of what is sent to the owner's process group
    )


@contextmanager
def scratch(parent: Path | None = None, prefix: str = "gpuacs-") -> Iterator[Scratch]:
    """A new folder, by default among the system's temporary files."""
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    reap_abandoned(parent, prefix)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    with start_reaper(folder) as watching:
        try:
            with opened(draft := folder / ".owner") as file:
                if take_lock(file, wait=False):
                    draft.rename(owner_file(folder))
                yield Scratch(folder)
        finally:
            reaper.reap(folder)
            watching.kill()
