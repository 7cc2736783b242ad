"""Opening an MLflow store, and creating a SQLite one safely."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pipeline.processes.environment import environment
from pipeline.processes.scratch import scratch
from pipeline.tracking.location import Location, mlflow_environment

CREATE = "import mlflow; mlflow.MlflowClient('sqlite:///new.db').search_experiments()"


def create_sqlite(file: Path) -> None:
    """A store whose creation is interrupted or raced stays broken, so it is built aside."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with scratch(file.parent, ".mlflow-") as aside:
        command, env = (
            [sys.executable, "-P", "-c", CREATE],
            mlflow_environment() | aside.environment,
        )
        done = subprocess.run(command, cwd=aside.path, env=env, capture_output=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        place(aside.path / "new.db", file)


def place(new: Path, file: Path) -> None:
    """Of two processes that do this at once, the first wins: a link never replaces a file."""
    try:
        with suppress(FileExistsError):
            file.hardlink_to(new)
    except OSError:  # a file system without links
        if not file.exists():
            new.rename(file)


def ensure_store(location: Location) -> None:
    if (file := location.sqlite_file) and not file.exists():
        create_sqlite(file)


@contextmanager
def mlflow_client(location: Location) -> Iterator[Any]:
    ensure_store(location)
    with environment(mlflow_environment()):
        import mlflow

        yield mlflow.MlflowClient(location.uri)
