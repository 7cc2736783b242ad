"""Where an experiment's files go, so that the MLflow that shows its runs can reach them."""

import os
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pipeline.study.short_names import folder_name
from pipeline.tracking.store import VARIABLE, TrackingStore, mlflow_client, server_in_variable

PROXIED = "mlflow-artifacts:"  # the scheme of files that a server keeps, and only it can take
BESIDE = f"{PROXIED}/gpuacs/"  # in a SQLite store's served folder, wherever that is moved
DEFAULT_EXPERIMENT = "0"
NEEDS_SERVER = (
    "It has the runs, but only the MLflow server of this database can take their files. "
    f"Set {VARIABLE} to that server's URL."
)


def local_path(location: str) -> Path | None:
    """Return the path of an artifact location, or None if it is a server's or a bucket's."""
    if location.startswith("file:"):
        return Path(url2pathname(urlsplit(location).path))
    return Path(location) if Path(location).is_absolute() else None


def has_moved(experiment: Any, store: TrackingStore) -> bool:
    """Return whether an experiment's files would go to a folder that its project has left.

    That can happen with PostgreSQL, and with a SQLite store from version 0.1, which named the path.
    """
    old = local_path(experiment.artifact_location)
    if not (store.is_database and old and old.parent.name == "mlruns"):
        return False
    if os.path.realpath(old) == os.path.realpath(new := store.project / "mlruns" / old.name):
        return False
    is_ours = bool(store.sqlite_file) and old.name == folder_name(experiment.name)
    return is_ours or (new.is_dir() and not os.path.lexists(old))


def create_experiment(client: Any, store: TrackingStore, study: str) -> None:
    """Create a study's experiment, with a place for its files.

    If a server made the database, its default experiment shows where that server keeps files.
    MLflow's own choice would be this machine's working folder, which the server cannot read.
    """
    location = None
    if store.sqlite_file:
        location = BESIDE + folder_name(study)
    elif store.is_database:
        default = client.get_experiment(DEFAULT_EXPERIMENT).artifact_location
        if default.startswith(PROXIED) and (server := server_in_variable()):
            with mlflow_client(server) as through_server:  # which also makes the user its owner
                through_server.create_experiment(study)
            return
        if not local_path(default):
            location = f"{default.rpartition('/')[0]}/{folder_name(study)}"
    client.create_experiment(study, location)


def served_from(run: Any, store: TrackingStore) -> Path | None:
    """Return the folder from which `gpuacs ui` serves a run's files, if they are to go there."""
    served, uri = store.served_folder, run.artifact_uri
    if served and (uri.startswith(BESIDE) or (uri.startswith(PROXIED) and served.is_dir())):
        path = Path(os.path.normpath(served / uri.removeprefix(PROXIED).lstrip("/")))
        return path if path.is_relative_to(os.path.normpath(served)) else None
    return None


def upload(client: Any, store: TrackingStore, run: Any, folder: Path, files: list[Path]) -> None:
    """Make these files of a folder the artifacts of a run."""
    if not (store.is_database and run.artifact_uri.startswith(PROXIED)):
        for file in files:
            subfolder = file.parent.name if file.parent != folder else None
            client.log_artifact(run.run_id, str(file), subfolder)
    elif target := served_from(run, store):
        for file in files:
            (copy := target / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    elif server := server_in_variable():
        with mlflow_client(server) as through_server:
            upload(through_server, server, run, folder, files)
    else:
        raise ConnectionError(NEEDS_SERVER)


def are_lost(run: Any, store: TrackingStore) -> bool:
    """Return whether a run's files belong in this project's folder, and are not there."""
    path = served_from(run, store) or local_path(run.artifact_uri)
    return path is not None and path.is_relative_to(store.project) and not path.is_dir()
