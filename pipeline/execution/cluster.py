"""Starting a private Ray, or joining a cluster. Only the driver's own process connects."""

import logging
import os
import re
import secrets
import site
import socket
from pathlib import Path

from gpuacs.backends.cache import cache_folder
from gpuacs.errors import InputError, quoted
from pipeline.errors import PipelineError, gist
from pipeline.execution.jobs import ADDRESS
from pipeline.processes.environment import as_if_not_installed, import_path
from pipeline.report.formatting import counted

log = logging.getLogger("gpuacs")

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # it works on Linux too
# Without these, glibc returns each run's arrays to the system, and the next run faults them in.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
# Ray imports these if it can, for its dashboard and its data sets. They take 1 s and 80 MB.
UNUSED = ("aiohttp", "pyarrow")
CONNECT_SECONDS = 20
SPARE_STORE_BYTES = 100 * 2**20


def prepare_private_home(home: Path) -> dict[str, str]:
    """Make an empty folder the home of a private Ray, and return that Ray's environment.

    In this environment Ray listens only on loopback and contacts nothing. It has no switch for its
    probe of cloud metadata addresses, but skips it if the home has a ray_bootstrap_config.yaml.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        **QUIET,
        **LOOPBACK_ONLY,
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),  # as Ray gives its workers
        "RAY_preload_python_modules": "pipeline.execution.worker",  # so that they load together
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "PYTHONPATH": import_path(),
        "PYTHONUSERBASE": site.getuserbase(),  # this and the next would move with the home
        "GPUACS_CACHE_DIR": str(cache_folder()),
    }


def start_private(cores: int | None, input_bytes: int) -> None:
    """Start a Ray on this machine. The process needs the environment of `prepare_private_home`."""
    import ray

    os.environ.update(KEEP_MEMORY)  # for the workers, and too late for this process
    try:
        with as_if_not_installed(*UNUSED):
            ray.init(
                address="local",
                num_cpus=cores,
                include_dashboard=False,
                object_store_memory=SPARE_STORE_BYTES + 2 * input_bytes,
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
            ray.put(None)  # Ray sets up its serializers on first use
    except Exception as error:  # Ray raises a bare Exception if it times out
        raise PipelineError(f"Ray did not start: {gist(error)}") from None


def check_reachable(address: str) -> None:
    """Raise at once if nothing listens at the address. Ray would keep trying for minutes."""
    import ray

    if "://" in address:
        kind = "ray job submit" if address.startswith("http") else "Ray Client"
        raise ValueError(f"that is for {kind}. Give the head's HOST:PORT, usually 6379")
    if found := re.fullmatch(r"\[?(.+?)\]?:(\d{1,5})", address):
        is_local = found[1] in ("localhost", "127.0.0.1", "::1")  # Ray then uses the node's IP
        host = ray.util.get_node_ip_address() if is_local else found[1]  # type: ignore[no-untyped-call]
        socket.create_connection((host, int(found[2])), CONNECT_SECONDS).close()


def join(address: str) -> None:
    """Connect to the cluster at the address, or raise InputError."""
    import ray

    try:
        check_reachable(address)
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        cause = f"no Ray can be joined at {quoted(address)}: {gist(error).rstrip('.')}"
        if address == os.environ.get(ADDRESS, "").strip():
            advice = "To run on this machine, give --address local."
            raise InputError(f"{ADDRESS}: {cause}. {advice}") from None
        raise InputError(f"address: {cause}") from None


def log_resources(where: str) -> None:
    import ray

    resources = ray.cluster_resources()
    cores = counted(int(resources.get("CPU", 0)), "core")
    gpus = f" and {counted(int(resources['GPU']), 'GPU')}" if "GPU" in resources else ""
    log.info("Running on %s, with %s%s.", where, cores, gpus)
