"""Running as a Ray job, on the cluster that started it."""

import logging
import os
from pathlib import Path

from gpuacs.errors import InputError

log = logging.getLogger("gpuacs")

JOB_MARK = "RAY_JOB_CONFIG_JSON_ENV_VAR"
UPLOADS = "working_dir_files"  # Ray unpacks a job's folder here, and deletes it afterwards


def address() -> str | None:
    return os.environ.get("RAY_ADDRESS") if JOB_MARK in os.environ else None


def is_fleeting(path: Path) -> bool:
    return JOB_MARK in os.environ and UPLOADS in path.resolve().parts


def check_lasting(results: Path, mlflow_file: Path | None) -> None:
    if is_fleeting(results):
        raise InputError(
            f"{results}: is in this Ray job's working folder, a copy that Ray deletes. "
            "Give --out an absolute path on a disk that lasts."
        )
    if mlflow_file and is_fleeting(mlflow_file):
        log.warning(
            "MLflow's store is in this Ray job's working folder, a copy that Ray deletes. "
            "To keep it, set MLFLOW_TRACKING_URI or give --tracking-uri."
        )
