"""Following a project's folder when it has been renamed, moved or copied.

MLflow stores the absolute path of each experiment's and each run's artifacts, and has no call that
changes one. So this module, alone in gpuacs, writes to MLflow's tables.
"""

import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from sqlalchemy import Connection, NullPool, create_engine, text

from pipeline.store.folder import default_folder

ARTIFACTS = "mlruns"  # the folder's name, which is also MLflow's default

EXPERIMENTS = text("SELECT experiment_id, name, artifact_location FROM experiments")
RUNS = text("SELECT run_uuid, artifact_uri FROM runs WHERE experiment_id = :id")
MOVE_EXPERIMENT = text("UPDATE experiments SET artifact_location = :uri WHERE experiment_id = :id")
MOVE_RUN = text("UPDATE runs SET artifact_uri = :uri WHERE run_uuid = :id")


def artifacts_in(project: Path, study: str) -> Path:
    """Return the folder for a study's artifacts, beside a SQLite store."""
    return project / ARTIFACTS / default_folder(study).name


def local_path(location: str) -> Path | None:
    """Return the path of an artifact location, or None if it is a server's or a bucket's."""
    if location.startswith("file:"):
        return Path(url2pathname(urlsplit(location).path))
    return Path(location) if Path(location).is_absolute() else None


def follow_move(
    database: str, project: Path, is_beside: bool, note: Callable[[str, Path], None]
) -> None:
    """Point the experiments whose artifacts belong in `project` there. No file is touched.

    Args:
        database: The store's URI.
        project: The folder that has, or is to have, `mlruns`.
        is_beside: Whether the store is a file in that folder, and so has moved with it.
        note: Gets the id of each experiment that has moved, and its former project folder.
    """
    with create_engine(database, poolclass=NullPool).connect() as connection:
        for experiment_id, name, location in connection.execute(EXPERIMENTS).all():
            if not (old := local_path(location or "")) or old.parent.name != ARTIFACTS:
                continue
            new = project / ARTIFACTS / old.name
            is_ours = is_beside and new == artifacts_in(project, name)
            if old == new or not (is_ours or new.is_dir()):
                continue
            runs = {row[0]: row[1] for row in connection.execute(RUNS, {"id": experiment_id})}
            # Another store's experiment may have the same number, but never a run of the same id.
            if is_ours or (not is_there(old) and any((new / run).is_dir() for run in runs)):
                note(str(experiment_id), old.parent.parent)
                move_runs(connection, runs, old, new)
                connection.execute(MOVE_EXPERIMENT, {"id": experiment_id, "uri": new.as_uri()})
                connection.commit()


def move_runs(connection: Connection, runs: dict[str, str], old: Path, new: Path) -> None:
    """Point runs at the new folder, except those whose files were left behind in the old one."""
    for run, uri in runs.items():
        was_there = local_path(uri) == old / run / "artifacts"
        if (new / run).is_dir() or (was_there and not is_there(old / run)):
            connection.execute(MOVE_RUN, {"id": run, "uri": (new / run / "artifacts").as_uri()})


def is_there(folder: Path) -> bool:
    """Return whether a folder exists. Unlike `is_dir`, it accepts one in another user's home."""
    return os.path.isdir(folder)  # noqa: PTH112
