"""Replacing several files of a folder at once, whatever stops the writer."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

DRAFT = ".draft-"
READY = ".draft-ready"  # a whole draft, whose files are being moved into place
REMOVED = ".removed"  # in a draft: an empty file for each that is to go
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class NoRoomError(OSError):
    def __str__(self) -> str:
        return (
            f"{self.filename}: cannot be written: {self.strerror}. What was saved there before is "
            "safe. Make room, and run the same command again."
        )


@contextmanager
def explaining_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise NoRoomError(error.errno, error.strerror, str(folder)) from None


def flush(path: Path) -> None:
    """Put a file, or a folder's list of files, on the disk. A shared disk may only now be full."""
    is_folder = path.is_dir()
    with suppress(OSError) if is_folder else nullcontext():  # not every system flushes folders
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no other process has a draft in the folder, where the system can tell."""
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def move_into_place(folder: Path) -> None:
    """Empty the folder's complete draft into it. If this is cut short, it can be called again."""
    ready = folder / READY
    for mark in (ready / REMOVED).glob("*"):
        (folder / mark.name).unlink(missing_ok=True)
    for new in sorted(ready.glob("[!.]*")):
        if new.is_dir():  # it adds to the folder of its name
            for added in new.iterdir():
                added.replace(folder / new.name / added.name)
        else:
            new.replace(folder / new.name)
    flush(folder)
    shutil.rmtree(ready)


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Give an empty draft in the folder, once those of killed commands are finished or removed."""
    with explaining_full_disk(folder), sole_writer(folder):
        if (folder / READY).is_dir() and not (folder / READY).is_symlink():
            move_into_place(folder)
        for abandoned in folder.glob(DRAFT + "[a-z0-9_]" * 8):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=DRAFT) as draft:
            yield Path(draft)


def publish(draft: Path, removed: Iterable[str] = ()) -> None:
    """Move a draft's files into its folder, and remove the named ones from there."""
    (draft / REMOVED).mkdir()
    for name in removed:
        (draft / REMOVED / name).touch()
    for path in (*draft.rglob("*"), draft):
        flush(path)
    for added in filter(Path.is_dir, draft.glob("[!.]*")):
        (draft.parent / added.name).mkdir(exist_ok=True)
    draft.rename(draft.parent / READY)
    move_into_place(draft.parent)
