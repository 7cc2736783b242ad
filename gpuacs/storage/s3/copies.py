"""The temporary folder in which a process keeps its copies of what is in S3."""

import atexit
import logging
import os
import shutil
import socket
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from gpuacs.errors import COPIES, with_urls

PREFIX = "gpuacs_s3_"


def lock_of(folder: Path) -> FileLock:
    """Return the lock that a folder's owner holds. Another machine may not see it."""
    file = folder / f".owner-{socket.gethostname()}"
    return FileLock(file, blocking=False, fallback_to_soft=False, thread_local=False)


def remove_abandoned() -> None:
    """Remove the folders of killed processes. An owner has its lock before it makes a subfolder."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):
            lock = lock_of(folder)
            if Path(lock.lock_file).exists() and any(folder.glob("[!.]*")):
                with lock:
                    shutil.rmtree(folder)


def name_urls(record: logging.LogRecord) -> bool:
    record.msg, record.args = with_urls(record.getMessage()), ()
    return True


@cache
def root() -> Path:
    remove_abandoned()
    folder, owner = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve(), os.getpid()
    lock = lock_of(folder)
    with suppress(OSError):  # a file system without locks
        lock.acquire()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a forked child
            lock.release()
            shutil.rmtree(folder, ignore_errors=True)

    logging.getLogger("gpuacs").addFilter(name_urls)
    return folder


def new_folder() -> Path:
    """Return a new folder, in which BUCKET/KEY stands for s3://BUCKET/KEY."""
    folder = Path(tempfile.mkdtemp(dir=root()))
    COPIES.append(f"{folder}{os.sep}")
    return folder


@cache
def of_inputs() -> Path:
    return new_folder()
