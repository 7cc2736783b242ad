"""Temporary folders and child processes that do not outlast their owner, even if it is killed."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pipeline.processes import reaper


@dataclass(frozen=True)
class ScratchFolder:
    """A temporary folder, and the processes that belong to it."""

    path: Path

    @property
    def environment(self) -> dict[str, str]:
        """Return the variables that make a process, and its children, end with this folder."""
        return {
            reaper.MARK: str(self.path),
            "TMPDIR": str(self.path),
            "SPT_NOENV": "1",  # or Ray's processes overwrite their environment with their titles
        }


def owner_file(folder: Path) -> Path:
    """Return the file that the folder's owner keeps locked.

    Its name includes the host's, since another machine may not see the lock.
    """
    return folder / f".owner-{socket.gethostname()}"


def lock(file: Path) -> FileLock:
    """Return a lock that raises OSError if it is held, or if the file system has no locks."""
    return FileLock(file, blocking=False, fallback_to_soft=False)


def reap_abandoned(parent: Path, prefix: str) -> None:
    """Remove this user's folders whose owner and reaper were both killed."""
    for folder in parent.glob(f"{prefix}*") if os.name == "posix" else ():
        with suppress(OSError):
            is_ours = folder.lstat().st_uid == os.getuid() and not folder.is_symlink()
            if is_ours and owner_file(folder).exists():
                with lock(owner_file(folder)):
                    pass  # the lock was free, so the owner is dead
                reaper.reap(folder)


def start_reaper(folder: Path) -> subprocess.Popen[bytes]:
    """Start the process that cleans up if this one is killed."""
    return subprocess.Popen(
        [sys.executable, "-P", reaper.__file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of what is sent to the owner's process group
    )


@contextmanager
def scratch(parent: Path | None = None, prefix: str = "gpuacs-") -> Iterator[ScratchFolder]:
    """Create a scratch folder in `parent`, by default the system's temporary folder."""
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    reap_abandoned(parent, prefix)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    with start_reaper(folder) as watcher, ExitStack() as cleanup:
        cleanup.callback(watcher.kill)
        cleanup.callback(reaper.reap, folder)
        with suppress(OSError):  # without locks there is no owner's file, so others leave it alone
            cleanup.enter_context(lock(folder / ".owner"))
            (folder / ".owner").rename(owner_file(folder))  # others never see it unlocked
        yield ScratchFolder(folder)
