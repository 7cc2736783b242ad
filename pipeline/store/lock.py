"""The lock that allows one sweep at a time in a folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from gpuacs.errors import InputError
from gpuacs.results.folder import LEASE, LOCK

LEASE_SECONDS = 10.0  # after which a lease that is not renewed is taken over


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Hold the folder, or raise an InputError that names the sweep that holds it.

    The system's lock refuses at once, and holds while its owner is suspended. Some shared file
    systems have no such locks, or keep them to one machine, so the owner also renews a lease.
    Neither has to be removed after a kill.
    """
    lock = FileLock(folder / LOCK, fallback_to_soft=False)
    lease = SoftFileLease(
        folder / LEASE, lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 5
    )
    with ExitStack() as held:
        try:
            if try_system_lock(lock):
                held.callback(lock.release)
            held.enter_context(lease.acquire(timeout=1.2 * LEASE_SECONDS))
        except Timeout:
            who = f" (process {owner.pid} on {owner.hostname})" if (owner := lease.owner) else ""
            raise InputError(
                f"{folder}: another sweep is using this folder{who}. "
                "Wait for it, stop it, or choose another folder."
            ) from None
        yield


def try_system_lock(lock: FileLock) -> bool:
    """Acquire the lock, or return False if the file system has none. Raises Timeout if held."""
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise
    except OSError:
        return False
    return True
