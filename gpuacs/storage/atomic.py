"""Atomic writes: a full disk or a kill leaves the earlier files whole.

New files are written to a hidden draft folder, and are then renamed into place. Use
`write_atomically` for one file, and `drafting` with `publish` for several that belong together.
Only the standard library is used here, since the back ends import this on a bare GPU machine.
"""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

DRAFT_PREFIX = ".draft-"
READY = ".draft-ready"  # a complete draft, whose files are being moved into place
REMOVED = ".removed"  # a folder in a draft, with an empty file for each file to delete


class DiskFullError(OSError):
    def __str__(self) -> str:
        return (
            f"{self.filename}: cannot be written: {self.strerror}. What was saved there before is "
            "safe. Make room, and run the same command again."
        )


@contextmanager
def explaining_full_disk(folder: Path) -> Iterator[None]:
    """Raise a DiskFullError that names the folder, if space or a quota runs out."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DiskFullError(error.errno, error.strerror, str(folder)) from None


def write_atomically(path: Path, content: bytes, overwrite: bool = True) -> None:
    """Write a file that appears whole or not at all, making its folder if necessary.

    Several processes may write it at once. The last one wins, or without `overwrite` the first.
    """
    with explaining_full_disk(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as draft:
            (new := Path(draft, path.name)).write_bytes(content)
            fsync(new)
            if not overwrite:
                with suppress(OSError):  # the file exists, or the file system has no hard links
                    path.hardlink_to(new)
            if overwrite or not path.exists():
                new.replace(path)
        fsync(path.parent)


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield an empty draft in the folder. It is discarded unless it is given to `publish`."""
    with explaining_full_disk(folder), write_lock(folder):
        recover_drafts(folder)
        with tempfile.TemporaryDirectory(dir=folder, prefix=DRAFT_PREFIX) as draft:
            yield Path(draft)


def publish(draft: Path, removed: Iterable[str] = ()) -> None:
    """Move a draft's files into its folder, and delete the `removed` files from there."""
    (draft / REMOVED).mkdir()
    for name in removed:
        (draft / REMOVED / name).touch()
    for path in (*draft.rglob("*"), draft):
        fsync(path)
    for added in filter(Path.is_dir, draft.glob("[!.]*")):
        (draft.parent / added.name).mkdir(exist_ok=True)
    draft.rename(draft.parent / READY)
    move_into_place(draft.parent)


def recover_drafts(folder: Path) -> None:
    """Finish moving a killed command's draft if it was complete, and delete any other."""
    if (folder / READY).is_dir() and not (folder / READY).is_symlink():
        move_into_place(folder)
    for abandoned in folder.glob(DRAFT_PREFIX + "[a-z0-9_]" * 8):
        shutil.rmtree(abandoned, ignore_errors=True)


def move_into_place(folder: Path) -> None:
    """Move the files of the folder's complete draft into it. This is safe to repeat."""
    ready = folder / READY
    for mark in (ready / REMOVED).glob("*"):
        (folder / mark.name).unlink(missing_ok=True)
    for new in sorted(ready.glob("[!.]*")):
        if new.is_dir():  # its contents join those of the folder with the same name
            for added in new.iterdir():
                added.replace(folder / new.name / added.name)
        else:
            new.replace(folder / new.name)
    fsync(folder)
    shutil.rmtree(ready)


@contextmanager
def write_lock(folder: Path) -> Iterator[None]:
    """Wait for the folder's other writers, if its file system has locks.

    The lock is on the folder itself, so that it adds no file to a result and needs no disk space.
    """
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def fsync(path: Path) -> None:
    """Flush a file or a folder to disk. A network disk may report only now that it is full."""
    is_folder = path.is_dir()
    with suppress(OSError) if is_folder else nullcontext():  # not every system flushes folders
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
