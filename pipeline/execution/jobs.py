"""The Ray cluster that the environment names, and running as a job on one."""

import os
import sys
from pathlib import Path

from gpuacs.errors import InputError

ADDRESS = "RAY_ADDRESS"
JOB_MARK = "RAY_JOB_CONFIG_JSON_ENV_VAR"
UPLOADS = "working_dir_files"  # Ray unpacks a job's folder here, and deletes it afterwards


def is_connected() -> bool:
    """Return whether this process has joined a Ray, without importing Ray."""
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def address() -> str | None:
    """Return the cluster in RAY_ADDRESS, as a job has it, unless this process has joined a Ray."""
    given = os.environ.get(ADDRESS, "").strip()
    return None if given in ("", "local") or is_connected() else given


def store_folder(results: Path) -> Path:
    """Return the folder for MLflow's default store. In a job, only the results folder lasts."""
    return results if JOB_MARK in os.environ else Path()


def is_in_upload(path: Path) -> bool:
    return JOB_MARK in os.environ and UPLOADS in path.resolve().parts


def check_lasting(results: Path, mlflow_file: Path | None) -> None:
    """Raise InputError if either path is in a folder that Ray deletes when the job ends."""
    for path, what, other in (
        (results, "--out", ", or an s3:// URL"),
        (mlflow_file, "the MLflow store", ""),
    ):
        if path and is_in_upload(path):
            raise InputError(
                f"{path}: is in this Ray job's working folder, a copy that Ray deletes. "
                f"Give {what} an absolute path on a disk that lasts{other}."
            )
