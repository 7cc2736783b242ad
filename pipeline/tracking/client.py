"""Opening an MLflow store, and creating a SQLite one safely."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpuacs.storage.atomic import write_atomically
from pipeline.processes.environment import environment
from pipeline.processes.scratch import scratch
from pipeline.tracking.location import Location, mlflow_environment

CREATE = "import mlflow; mlflow.MlflowClient('sqlite:///new.db').search_experiments()"


def create_sqlite(file: Path) -> None:
    """Create an empty SQLite store, unless another process does so first.

    MLflow leaves a store broken if its creation is interrupted or raced, so it is built elsewhere.
    """
    with scratch() as temporary:
        command = [sys.executable, "-P", "-c", CREATE]
        env = mlflow_environment() | temporary.environment
        done = subprocess.run(command, cwd=temporary.path, env=env, capture_output=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        write_atomically(file, (temporary.path / "new.db").read_bytes(), overwrite=False)


def ensure_store(location: Location) -> None:
    if (file := location.sqlite_file) and not file.exists():
        create_sqlite(file)


@contextmanager
def mlflow_client(location: Location) -> Iterator[Any]:
    ensure_store(location)
    with environment(mlflow_environment()):
        import mlflow

        yield mlflow.MlflowClient(location.uri)
