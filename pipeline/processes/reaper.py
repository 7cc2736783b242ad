"""Ending the processes of a scratch folder, and removing it.

Run as a program with the folder's path, it does so once its stdin closes, which happens when the
folder's owner dies. It imports nothing of gpuacs, so that it is small while it waits.
"""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

MARK = "GPUACS_SCRATCH"  # in the environment of every process that belongs to a folder
MAX_ROUNDS = 100  # of killing; a process may start another before it is killed


def kill_marked(folder: Path) -> bool:
    """Kill the processes that belong to the folder, and return whether there were any."""
    import psutil

    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(MARK) == str(folder):
                process.kill()
                found = True
    return found


def reap(folder: Path) -> None:
    """Kill the folder's processes, and remove it."""
    quiet = 0
    for _ in range(MAX_ROUNDS):
        quiet = 0 if kill_marked(folder) else quiet + 1
        if quiet == 2:  # one round can miss a process that is just starting, and shows no variables
            break
        time.sleep(0.05)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    os.read(sys.stdin.fileno(), 1)
    reap(Path(sys.argv[1]))
