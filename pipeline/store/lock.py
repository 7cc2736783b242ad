"""One sweep at a time in a folder, on any file system."""

import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from itertools import count
from pathlib import Path

from gpuacs.errors import InputError
from gpuacs.results.folder import LOCK

BEAT_SECONDS = 2.0
MISSED_BEATS = 5  # after which a holder that the system's lock cannot vouch for is taken for dead


def take_lock(file: FileIO, wait: bool) -> bool:
    """Whether there are locks here. Raises BlockingIOError if another process has this one."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True


def opened(path: Path) -> FileIO:
    return FileIO(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+")


def still_beats(path: Path, seen: bytes, looks: int) -> bool:
    """It compares contents, not times, since two machines' clocks may differ."""
    for _ in range(looks):
        time.sleep(BEAT_SECONDS / 4)
        if (now := path.read_bytes()) != seen:  # opening it anew makes NFS ask its server
            return bool(now)
    return False


def refusal(path: Path) -> InputError:
    holder = path.read_text(errors="replace").partition("\n")[0][:200]
    return InputError(
        f"{path.parent}: another sweep is using this folder{holder and f' ({holder})'}. "
        "Wait for it, stop it, or choose another folder."
    )


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """The system's lock ends with its process, so a killed sweep leaves nothing to clear away.

    Some shared file systems have no locks, or keep them to one machine. So the holder also
    rewrites the file every few seconds, and a newcomer from elsewhere watches for that.
    """
    path, here, leaving = folder / LOCK, f" on {socket.gethostname()}\n", threading.Event()
    beats = count()

    def sign() -> bytes:
        file.seek(0)
        file.write(signature := f"process {os.getpid()}{here}{next(beats)}\n".encode())
        file.truncate()
        os.fsync(file.fileno())
        return signature

    def keep_signing() -> None:
        while not leaving.wait(BEAT_SECONDS):
            with suppress(OSError):
                sign()

    with opened(path) as file:
        try:
            is_locked = take_lock(file, wait=False)
        except BlockingIOError:
            raise refusal(path) from None
        last = file.readall()
        is_doubtful = last and not (is_locked and here.encode() in last)
        if is_doubtful and still_beats(path, last, looks=4 * MISSED_BEATS):
            raise refusal(path)
        signature = sign()
        if not is_locked and still_beats(path, signature, looks=1):
            raise refusal(path)  # another began at the same moment, and signed last
        heart = threading.Thread(target=keep_signing, daemon=True)
        heart.start()
        try:
            yield
        finally:
            leaving.set()
            heart.join()
            with suppress(OSError):
                file.truncate(0)
