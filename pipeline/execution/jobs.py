"""The Ray cluster that the environment names, and running as a job on one."""

import os
from pathlib import Path

from gpuacs.errors import InputError

JOB_MARK = "RAY_JOB_CONFIG_JSON_ENV_VAR"
UPLOADS = "working_dir_files"  # Ray unpacks a job's folder here, and deletes it afterwards


def address() -> str | None:
    """The cluster in RAY_ADDRESS, which a job and a KubeRay head have, unless Ray is in use."""
    from pipeline.execution.cluster import ADDRESS, is_connected  # gpuacs run needs none of it

    given = os.environ.get(ADDRESS, "").strip()
    return None if given in ("", "local") or is_connected() else given


def store_folder(results: Path) -> Path:
    """Where MLflow's default store goes. Of a job's folders, only that of its results must last."""
    return results if JOB_MARK in os.environ else Path()


def is_fleeting(path: Path) -> bool:
    return JOB_MARK in os.environ and UPLOADS in path.resolve().parts


def check_lasting(results: Path, mlflow_file: Path | None) -> None:
    for path, what in ((results, "--out"), (mlflow_file, "the MLflow store")):
        if path and is_fleeting(path):
            raise InputError(
                f"{path}: is in this Ray job's working folder, a copy that Ray deletes. "
                f"Give {what} an absolute path on a disk that lasts."
            )
