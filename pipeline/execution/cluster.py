"""The Ray that a sweep runs on: the caller's, one at an address, or a private one."""

import logging
import os
import re
import secrets
import signal
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from threading import current_thread, main_thread
from unittest import mock

from gpuacs.backends.cache import cache_folder
from gpuacs.errors import InputError, quoted
from pipeline.errors import gist
from pipeline.processes.environment import environment, import_path
from pipeline.processes.scratch import Scratch, scratch
from pipeline.report.formatting import counted

log = logging.getLogger("gpuacs")

ADDRESS = "RAY_ADDRESS"
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # it holds on Linux too
# Or glibc returns each run's arrays to the system, and the next run faults them in again.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
LONGEST_TEMP_PATH = 30  # Ray adds about 75 characters, and a socket's path has at most 107
KNOCK_SECONDS = 20
SPARE_STORE_BYTES = 100 * 2**20


def worker_environment(home: Path) -> dict[str, str]:
    return {
        **QUIET,
        **LOOPBACK_ONLY,
        **KEEP_MEMORY,
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": import_path(),
        "GPUACS_CACHE_DIR": str(cache_folder()),
    }


def start_private(own: Scratch, workers: int | None, shared_bytes: int) -> None:
    """Start a Ray that listens on loopback only and contacts nothing.

    Ray has no switch for its probe of cloud metadata addresses; it skips the probe if the home
    folder has a ray_bootstrap_config.yaml. It also puts the working folder on its workers' import
    path, where a user's own pipeline.py would hide ours. Hence a home and a folder of its own.
    """
    home = own.path
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    token = home / ".ray" / "auth_token"  # Ray would make one too, but says so on stderr
    token.parent.mkdir(0o700)
    token.touch(0o600)
    token.write_text(secrets.token_hex(32))
    with environment(worker_environment(home) | own.environment):
        import ray
        from ray._private import ray_constants

        # Ray reads these two at import, which the caller may have done already.
        at_import = {"ENABLE_RAY_CLUSTER": False, "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False}
        with chdir(home), mock.patch.multiple(ray_constants, **at_import):  # type: ignore[call-overload]
            ray.init(
                address="local",
                num_cpus=workers,
                include_dashboard=False,
                object_store_memory=SPARE_STORE_BYTES + 2 * shared_bytes,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=str(home),
            )


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A second Ctrl-C would leave Ray half stopped."""
    handler = signal.getsignal(signal.SIGINT)
    with ExitStack() as afterwards:
        if callable(handler) and current_thread() is main_thread():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            afterwards.callback(signal.signal, signal.SIGINT, handler)
        yield


@contextmanager
def private_ray(workers: int | None, shared_bytes: int) -> Iterator[None]:
    too_long = len(tempfile.gettempdir()) > LONGEST_TEMP_PATH - len("/gpuacs-12345678")
    with scratch(Path("/tmp") if too_long and os.access("/tmp", os.W_OK) else None) as home:
        try:
            start_private(home, workers, shared_bytes)
            yield
        finally:
            with uninterrupted():
                if ray := sys.modules.get("ray"):
                    ray.shutdown()
                    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()  # it was in home


def knock(address: str) -> None:
    """Where nothing listens, Ray would go on trying for minutes."""
    if address.startswith("http"):
        raise ValueError("that is for ray job submit. Give the head's HOST:PORT, usually 6379")
    if found := re.fullmatch(r"(ray://)?\[?(.+?)\]?:(\d{1,5})", address):
        from ray._private.services import resolve_ip_for_localhost

        host = found[2] if found[1] else resolve_ip_for_localhost(found[2])
        socket.create_connection((host, int(found[3])), KNOCK_SECONDS).close()


@contextmanager
def ray_at(address: str) -> Iterator[None]:
    with environment(QUIET):
        import ray

        try:
            knock(address)
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, ValueError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
            cause = f"no Ray can be joined at {quoted(address)}: {gist(error).rstrip('.')}"
            if address == os.environ.get(ADDRESS, "").strip():
                advice = "To run on this machine, give --address local."
                raise InputError(f"{ADDRESS}: {cause}. {advice}") from None
            raise InputError(f"address: {cause}") from None
    try:
        yield
    finally:
        ray.shutdown()


def is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def say_where(where: str) -> None:
    import ray

    resources = ray.cluster_resources()
    gpus = f" and {counted(int(resources['GPU']), 'GPU')}" if "GPU" in resources else ""
    log.info(
        "Running on %s, with %s%s.", where, counted(int(resources.get("CPU", 0)), "core"), gpus
    )


@contextmanager
def connection(address: str | None, workers: int | None, shared_bytes: int) -> Iterator[None]:
    if is_connected():
        if address:
            raise InputError("address: this process is already connected to a Ray")
        say_where("the Ray that this process has joined")
        yield
    else:
        handler = signal.getsignal(signal.SIGTERM)
        with ray_at(address) if address else private_ray(workers, shared_bytes):
            if callable(handler) and current_thread() is main_thread():
                signal.signal(signal.SIGTERM, handler)  # Ray's own prints a stack, as for a crash
            say_where(f"the Ray cluster at {address}" if address else "this machine")
            yield
